//! Parameter entities and DTD files: finding their text, and bounding how much of it is read.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::declaration::Cursor;
use super::reader::{Place, Reader};
use crate::limits::FREE_RECORD_EXPANSION;
use crate::xml::fault::{Fault, Parsed};
use crate::xml::syntax::is_space;

#[derive(Clone)]
pub enum Parameter {
    Internal(Rc<str>),
    External(Rc<str>),
}

impl Parameter {
    /// A relative system id starts from the file that declares it.
    pub fn external(system_id: &str, place: &Place) -> Self {
        let relative = !system_id.starts_with('/') && !system_id.contains(':');
        let folder = match place {
            Place::File(base) if relative => base.rfind('/').map_or("", |slash| &base[..=slash]),
            _ => "",
        };
        Self::External(format!("{folder}{system_id}").into())
    }
}

#[derive(Default)]
pub struct Parameters {
    declared: HashMap<String, Parameter>,
    files: HashMap<Rc<str>, Option<Source>>,
    /// The entities that are being read.
    open: HashSet<String>,
    /// The bytes of the internal subset that have been read.
    pub internal_size: usize,
    files_size: usize,
    expanded: u64,
    /// A fault was met that even the tolerant reading does not pass over.
    pub fatal: bool,
}

impl Parameters {
    pub fn declare(&mut self, name: &str, parameter: Parameter) {
        self.declared.entry(name.to_owned()).or_insert(parameter);
    }

    pub fn close(&mut self, source: &Source) {
        self.open.remove(&source.name);
    }

    pub fn close_all(&mut self) {
        self.open.clear();
    }
}

/// The text of a parameter entity or of the external subset, and how far it has been read.
#[derive(Clone)]
pub struct Source {
    /// Empty for the external subset.
    pub name: String,
    pub text: Rc<str>,
    pub at: usize,
    /// Its system id, if it is a file.
    pub file: Option<Rc<str>>,
}

impl Source {
    /// Names the file and line at which a fault was met, and moves the fault to `at` in the document.
    pub fn locate(&self, fault: Fault, at: usize) -> Fault {
        let line = 1 + bytecount::count(&self.text.as_bytes()[..self.at], b'\n');
        let place = match self.file.as_deref() {
            Some("") => format!("the file given with --dtd, line {line}"),
            Some(file) => format!("{file:?}, line {line}"),
            None => format!("the parameter entity %{};", self.name),
        };
        match fault {
            Fault::Invalid(mut invalid) => {
                invalid.at = at;
                invalid.cause = format!("{} (in {place})", invalid.cause);
                Fault::Invalid(invalid)
            }
            _ => Fault::invalid(at, format!("a declaration of the DTD is not closed (in {place})")),
        }
    }
}

impl Reader<'_> {
    /// Starts on the entity that is referred to at `at`. `None` if it is undeclared or its file is not there.
    pub fn open(&mut self, name: &str, at: usize) -> Parsed<Option<Source>> {
        self.dtd.open_ended = !self.settings.standalone;
        let source = match self.parameters.declared.get(name).cloned() {
            Some(Parameter::Internal(text)) => Some(Source { name: String::new(), text, at: 0, file: None }),
            Some(Parameter::External(system_id)) => self.load(system_id, at)?,
            None if self.settings.strict && self.settings.standalone => {
                return Err(Fault::invalid(at, format!("the parameter entity %{name}; is not declared")));
            }
            None => None,
        };
        let Some(source) = source else {
            self.after_unread = true;
            return Ok(None);
        };
        if !self.parameters.open.insert(name.to_owned()) {
            self.parameters.fatal = true;
            return Err(Fault::invalid(at, format!("the parameter entity %{name}; refers to itself")));
        }
        self.spend(source.text.len(), at)?;
        Ok(Some(Source { name: name.to_owned(), ..source }))
    }

    fn spend(&mut self, bytes: usize, at: usize) -> Parsed<()> {
        let (parameters, times) = (&mut self.parameters, self.settings.limits.expansion);
        parameters.expanded += bytes as u64;
        let size = (parameters.internal_size + parameters.files_size) as u64;
        if parameters.expanded > size.saturating_mul(times).max(FREE_RECORD_EXPANSION) {
            parameters.fatal = true;
            let cause = format!("parameter entities expand the DTD past the limit of {times} times its size");
            return Err(Fault::invalid(at, cause).advise("if the file is trusted, raise --max-expansion"));
        }
        Ok(())
    }

    pub fn load(&mut self, system_id: Rc<str>, at: usize) -> Parsed<Option<Source>> {
        if let Some(known) = self.parameters.files.get(&system_id) {
            return Ok(known.clone());
        }
        // Its modules are looked for from where it was found.
        let find = |id: &str| Some((Rc::from(id), (self.settings.load)(id).transpose()?));
        let path =
            system_id.split(['?', '#']).next().unwrap_or_default().replace("%2F", "/").replace("%2f", "/");
        let last_segment = path.rsplit(['/', '\\']).next();
        let source = find(&system_id)
            .or_else(|| find(last_segment?))
            .map(|(id, bytes)| match bytes {
                Ok(bytes) => self.file(id, &bytes, at),
                Err(error) => Err(Fault::invalid(at, format!("the DTD cannot be read: {error}"))),
            })
            .transpose()
            .inspect_err(|_| self.parameters.fatal = true)?;
        if source.is_none() {
            self.dtd.missing.get_or_insert_with(|| system_id.to_string());
        }
        self.parameters.files.insert(system_id, source.clone());
        Ok(source)
    }

    /// A file's text with its line ends normalised, from after its text declaration.
    pub fn file(&mut self, system_id: Rc<str>, bytes: &[u8], at: usize) -> Parsed<Source> {
        self.parameters.files_size += bytes.len();
        let mut source = Source { name: String::new(), text: "".into(), at: 0, file: Some(system_id) };
        let text = self.characters(bytes, 0).map_err(|fault| {
            if let Fault::Invalid(invalid) = &fault {
                source.text = String::from_utf8_lossy(&bytes[..invalid.at]).into();
                source.at = source.text.len();
            }
            source.locate(fault, at)
        })?;
        source.text = normalize_line_ends(text.trim_start_matches('\u{FEFF}')).into();
        let mut cursor = self.cursor(source.text.as_bytes(), 0);
        text_declaration(&mut cursor).map_err(|fault| source.locate(fault, at))?;
        source.at = cursor.at;
        Ok(source)
    }
}

pub fn normalize_line_ends(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// `TextDecl?`
fn text_declaration(cursor: &mut Cursor) -> Parsed<()> {
    if !cursor.text.strip_prefix(b"<?xml").and_then(<[u8]>::first).is_some_and(|&byte| is_space(byte)) {
        return Ok(());
    }
    if !cursor.strict {
        cursor.at = crate::xml::syntax::instruction(cursor.text, 0)?.1;
        return Ok(());
    }
    let setting = |cursor: &mut Cursor| {
        cursor.space();
        cursor.expect("=")?;
        cursor.space();
        cursor.literal(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte)).map(drop)
    };
    cursor.expect("<?xml")?;
    cursor.space();
    if cursor.eat("version")? {
        setting(cursor)?;
        cursor.required_space()?;
    }
    cursor.expect("encoding")?;
    setting(cursor)?;
    cursor.space();
    cursor.expect("?>")
}
