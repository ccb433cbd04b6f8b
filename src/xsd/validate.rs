//! Validation, by the `xsd-schema` crate, of the events that our own parser produces.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use xsd_schema::ids::TypeKey;
use xsd_schema::namespace::context::NamespaceContextSnapshot;
use xsd_schema::schema::model::DerivationSet;
use xsd_schema::validation::{
    SchemaValidator, ValidationError, ValidationFlags, ValidationRuntime, ValidationSink, ValidationWarning,
};
use xsd_schema::{
    EmbeddedLoader, LocationRequest, LocationRewriter, SchemaError, SchemaLoader, SchemaResolver,
    SchemaResult, SchemaSet, SchemaSetBuilder,
};

use super::{files, patterns};
use crate::error::{Error, Result};
use crate::scan::is_space;
use crate::xml::name::{XMLNS_NAMESPACE, XSI_NAMESPACE};
use crate::xml::scope::Scope;
use crate::xml::tag::StartTag;

/// Makes the validator read the same files as the rest of this module, and no others.
#[derive(Clone, Debug)]
struct LocalFiles {
    main: PathBuf,
}

impl LocationRewriter for LocalFiles {
    fn rewrite(&self, request: &LocationRequest<'_>, _: &SchemaResolver) -> Option<String> {
        if request.kind.is_none() || EmbeddedLoader.can_load(request.location) {
            return None;
        }
        let found = files::locate(request.location, Path::new(request.base_uri), &self.main);
        Some(
            found.map_or_else(|| format!("{MISSING}{}", request.location), |path| path.display().to_string()),
        )
    }
}

const MISSING: &str = "missing:";

impl SchemaLoader for LocalFiles {
    fn load(&self, location: &str) -> SchemaResult<String> {
        if EmbeddedLoader.can_load(location) {
            return EmbeddedLoader.load(location);
        }
        if location.starts_with(MISSING) {
            return Err(SchemaError::resolution("it is not beside the schema, and nothing is fetched"));
        }
        patterns::respelled_text(Path::new(location))
            .map_err(|error| SchemaError::resolution(error.to_string()))
    }

    fn can_load(&self, _: &str) -> bool {
        true
    }
}

/// Why a document is not valid.
pub struct Violation(pub String);

/// A compiled schema.
pub struct Rules(SchemaSet);

impl Rules {
    pub fn read(path: &Path) -> Result<Self> {
        let local = LocalFiles { main: std::path::absolute(path)? };
        let mut builder = SchemaSetBuilder::with_loader(Box::new(local.clone()));
        builder.set_location_rewriter(local.clone());
        let compiled = builder.add("", &local.main.display().to_string()).and_then(SchemaSetBuilder::compile);
        let unusable = |error| {
            Error::data(format!("the schema cannot be used to validate: {error}")).in_file(path.display())
        };
        Ok(Self(compiled.map_err(unusable)?.into_schema_set()))
    }

    pub fn validator(&self) -> Validator<'_> {
        let inner = SchemaValidator::new(&self.0, ValidationFlags::empty());
        Validator { set: &self.0, inner, errors: RefCell::default() }
    }
}

pub struct Validator<'r> {
    set: &'r SchemaSet,
    inner: SchemaValidator<'r>,
    errors: RefCell<Vec<ValidationError>>,
}

struct Sink<'v>(&'v RefCell<Vec<ValidationError>>);

impl ValidationSink for Sink<'_> {
    fn on_error(&mut self, error: ValidationError) {
        self.0.borrow_mut().push(error);
    }

    fn on_warning(&mut self, _: ValidationWarning) {}
}

impl Validator<'_> {
    pub fn document(&self) -> Document<'_> {
        self.errors.borrow_mut().clear();
        Document {
            validator: self,
            runtime: self.inner.start_run(Sink(&self.errors)),
            scope: Scope::default(),
            names: NamespaceContextSnapshot::default(),
            in_base64: false,
        }
    }
}

/// The validation of one document.
pub struct Document<'v> {
    validator: &'v Validator<'v>,
    runtime: ValidationRuntime<'v, Sink<'v>>,
    scope: Scope,
    /// `scope`, as the library wants it.
    names: NamespaceContextSnapshot,
    /// The open element holds base64, in which the library refuses the line ends that XML Schema allows.
    in_base64: bool,
}

impl Document<'_> {
    pub fn start(&mut self, tag: &StartTag) -> Result<(), Violation> {
        if tag.scope != self.scope {
            self.enter(&tag.scope);
        }
        let xsi = |local: &str| {
            let found =
                tag.attributes().find(|it| it.name.namespace == XSI_NAMESPACE && it.name.local == local);
            found.map(|attribute| String::from_utf8_lossy(attribute.value))
        };
        let name = tag.name();
        let element = self.runtime.validate_element(
            name.local,
            name.namespace,
            xsi("type").as_deref(),
            xsi("nil").as_deref(),
            &self.names,
        );
        let set = self.validator.set;
        let base64 = TypeKey::Simple(set.builtin_types().base64_binary);
        self.in_base64 = element
            .schema_type
            .is_some_and(|own| set.is_type_derived_from(own, base64, DerivationSet::empty()));
        for attribute in tag.attributes().filter(|attribute| attribute.name.namespace != XMLNS_NAMESPACE) {
            self.runtime.validate_attribute(
                attribute.name.local,
                attribute.name.namespace,
                &String::from_utf8_lossy(attribute.value),
            );
        }
        self.runtime.validate_end_of_attributes_novalue();
        self.verdict()
    }

    fn enter(&mut self, scope: &Scope) {
        let table = &self.validator.set.name_table;
        let prefixed = scope.bindings().filter(|(prefix, _)| !prefix.is_empty());
        self.names.bindings = prefixed.map(|(prefix, uri)| (table.add(prefix), table.add(uri))).collect();
        self.names.default_ns = scope.uri("").filter(|uri| !uri.is_empty()).map(|uri| table.add(uri));
        self.scope = scope.clone();
    }

    pub fn text(&mut self, text: &[u8]) -> Result<(), Violation> {
        if self.in_base64 {
            self.runtime.validate_text(&String::from_utf8_lossy(text).replace([' ', '\t', '\r', '\n'], ""));
        } else if text.iter().all(|&byte| is_space(byte)) {
            self.runtime.validate_whitespace(&String::from_utf8_lossy(text));
        } else {
            self.runtime.validate_text(&String::from_utf8_lossy(text));
        }
        self.verdict()
    }

    pub fn end(&mut self) -> Result<(), Violation> {
        self.in_base64 = false;
        self.runtime.validate_end_element_novalue();
        self.verdict()
    }

    /// After the root's end: the checks that need the whole document, such as IDREF.
    pub fn finish(mut self) -> Result<(), Violation> {
        let outcome = self.runtime.end_validation();
        self.validator.errors.borrow_mut().extend(outcome.err());
        self.verdict()
    }

    fn verdict(&self) -> Result<(), Violation> {
        let Some(error) = self.validator.errors.borrow_mut().drain(..).next() else { return Ok(()) };
        let place = error.element_path().map(|path| format!(" at {path}")).unwrap_or_default();
        Err(Violation(format!(
            "not valid against the schema{place}: {} ({})",
            error.message, error.constraint
        )))
    }
}
