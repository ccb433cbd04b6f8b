//! Chooses the units.
//!
//! The best units are the deepest that the expressions stay within, since those need no survey. They may prove
//! too large to hold, so there is a list of plans, each with smaller units and a larger survey than the last.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use super::columns::{self, Column};
use super::nearby::Nearby;
use super::pairs::Pairs;
use super::plain::Plain;
use super::records::{self, Alternative, Route};
use super::request::Request;
use super::survey::Survey;
use crate::error::{Error, Result};
use crate::schema::Observed;
use crate::schema::declared::Declared;
use crate::xpath::code::{Code, Hop, Test};
use crate::xpath::reach::{Place, Projection, Reach, Want};
use crate::xpath::tree::Kind;
use crate::xpath::{Axis, Expr, Function, Path, Type};

/// What the walker is to look for.
pub enum Units {
    /// The records, which start tags decide.
    Records,
    /// The outermost elements on these paths; predicates may be left out of account.
    Paths(Vec<Path>),
    /// None, but the elements on these paths are to be opened.
    Tags(Vec<Path>),
    /// Those that the survey lists.
    Listed,
}

/// How the records in a unit are found.
pub(super) enum Records {
    Units,
    Routes(Vec<Route>),
    /// The survey runs the routes, and so knows which of a unit's candidates are records.
    Listed {
        routes: Vec<Route>,
        candidates: Code,
    },
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Records,
    /// Units this many levels down; at 0 they are documents.
    Depth(usize),
    Tags,
    Listed,
}

/// One way to find a table's rows.
pub struct Selection {
    pub units: Units,
    pub(super) records: Records,
    pub(super) columns: Vec<Column>,
    pub(super) pairs: Vec<Pairs>,
    /// If set, no tree of each record is needed as a rule.
    pub(super) plain: Option<Plain>,
    /// If set, the walker may answer the XPaths itself.
    pub nearby: Option<Nearby>,
    /// It must as a rule, since the file is not surveyed. A child of the root that is walked instead has a survey
    /// of its own.
    pub only_nearby: bool,
    /// If so: each unit is no more than a candidate record, and so may be skipped as bad.
    pub holds_only_records: bool,
    pub(super) inferred: bool,
    pub(super) locates: bool,
    /// Rows that are children of one parent have the same columns added.
    pub(super) siblings_agree: bool,
    /// Their positions decide which units are records. The walker shreds them all, in case all are.
    pub presumes: bool,
    pub(super) unit: Arc<Projection>,
    /// The branch of `unit` for the spine; `None` if units are documents.
    pub(super) spine: Option<usize>,
    /// Attributes are read from the spine.
    pub(super) reads_spine: bool,
    pub(super) outer: Arc<Projection>,
    /// The steps whose positions are counted along the spine.
    pub(super) counted: Vec<Hop>,
    pub(super) slots: usize,
    /// If it selects anything in a survey, this plan will not do.
    pub(super) unless: Option<Code>,
    /// One for each file.
    pub surveys: OnceLock<Vec<Survey>>,
    /// Which plan is used depends on the input's size and cuts.
    pub is_one_of_several: bool,
    /// There is a plan to go on to, and no pass has got through with this one yet.
    on_trial: AtomicBool,
    failed: AtomicBool,
}

/// What the walker can do for a record path.
#[derive(Clone, Copy)]
pub struct Means {
    /// Start tags decide the records.
    pub decided: bool,
    /// A unit must hold no more than it has to.
    pub small_units: bool,
    /// It will answer what is nearby.
    pub reaps: bool,
    /// Whether it applies a predicate on the way to a unit.
    pub applies: fn(&Expr) -> bool,
}

/// The plans for one record path, best first.
pub struct Plans(Vec<Arc<Selection>>);

impl Plans {
    pub fn new(request: &Request, record: &Expr, means: Means) -> Result<Self> {
        let Means { decided, small_units, reaps, applies } = means;
        if record.result().is_some_and(|result| result != Type::Nodes) {
            return Err(Error::usage(
                "the record's XPath must select nodes, not give a string, number or boolean",
            ));
        }
        let alternatives = Alternative::all_of(record);
        let plan = |way: Way| Selection::new(request, record, &alternatives, None, way, applies);
        let depths = alternatives.iter().map(Alternative::depth);
        let deepest = if depths.clone().any(|depth| depth == 0) { 0 } else { depths.max().unwrap_or(0) };
        // From the last resort to the first choice.
        let mut plans: Vec<Selection> = Vec::new();
        let ways = (decided && deepest > 0)
            .then_some(Way::Records)
            .into_iter()
            .chain((0..=deepest).rev().map(Way::Depth));
        let (mut holds_only_records, mut hopeful) = (false, None);
        for way in ways {
            let Some(next) = plan(way)? else { continue };
            if plans.is_empty() {
                let may_spare_survey = reaps && next.nearby.is_some() && next.needs_survey();
                hopeful = may_spare_survey.then(|| plan(way)).transpose()?.flatten();
                holds_only_records = decided
                    || (way == Way::Depth(deepest) && alternatives.iter().all(Alternative::ends_in_a_name));
            }
            if plans.last().is_none_or(|last| next.survey_size() < last.survey_size() && !small_units) {
                plans.push(next);
            }
        }
        if !holds_only_records {
            let by_tags = alternatives.iter().all(Alternative::ends_in_attributes).then(|| plan(Way::Tags));
            let last_resort =
                by_tags.transpose()?.flatten().map_or_else(|| plan(Way::Listed), |plan| Ok(Some(plan)))?;
            let below_root = match &alternatives[..] {
                [only] if !small_units && !only.is_walked_to(1, applies) => only.below_root(),
                _ => None,
            };
            let below_root = below_root.map(|(root, below)| {
                Selection::new(request, record, &[below], Some(&root), Way::Depth(2), applies)
            });
            plans.retain(|_| !small_units);
            plans.splice(0..0, last_resort.into_iter().chain(below_root.transpose()?.flatten()));
        }
        plans.extend(hopeful.map(|plan| plan.only_nearby(holds_only_records)));
        let is_one_of_several = plans.len() > 1;
        let rank = |(index, plan): (usize, Selection)| {
            Arc::new(Selection { is_one_of_several, on_trial: AtomicBool::new(index > 0), ..plan })
        };
        Ok(Self(plans.into_iter().enumerate().rev().map(rank).collect()))
    }

    /// The best that has not failed.
    pub fn current(&self) -> &Arc<Selection> {
        self.0.iter().find(|plan| !plan.has_failed()).unwrap_or(&self.0[0])
    }

    pub fn failures(&self) -> usize {
        self.0.iter().filter(|plan| plan.has_failed()).count()
    }

    /// Whether the input may have to be read more than once.
    pub fn may_reread(&self) -> bool {
        self.may_fail() || self.0[0].needs_survey()
    }

    /// Whether a pass may have to start over with another plan.
    pub fn may_fail(&self) -> bool {
        self.0.len() > 1
    }
}

impl Selection {
    /// `None` if the records cannot be found that way. The alternatives hold `unless` that selects something.
    fn new(
        request: &Request,
        record: &Expr,
        alternatives: &[Alternative],
        unless: Option<&Expr>,
        way: Way,
        applies: fn(&Expr) -> bool,
    ) -> Result<Option<Self>> {
        let (mut binder, mut counted) = (request.binder.clone(), Vec::new());
        let depth = match way {
            Way::Depth(depth) => depth,
            Way::Records | Way::Tags => usize::MAX,
            Way::Listed => 0,
        };
        let mut routes = Vec::new();
        for alternative in alternatives {
            let route = match way {
                Way::Records => alternative.unfiltered().cut(depth, &mut binder, &mut counted)?,
                _ => alternative.cut(depth, &mut binder, &mut counted)?,
            };
            let Some(route) = route else { return Ok(None) };
            routes.push(route);
        }
        let mut reach = if way == Way::Depth(0) { Reach::of_documents() } else { Reach::of_elements() };
        let (units, places, candidates) = trace(way, &routes, &mut reach);
        if way != Way::Tags && !places.iter().all(|place| place.is_in_unit()) {
            return Ok(None);
        }
        let unless = unless.map(|expr| binder.nodes(expr)).transpose()?;
        if let Some(code) = &unless {
            let selected = reach.visit(code, &[]);
            reach.want(&[reach.root(), selected].concat(), Want::Presence);
        }
        let is_shredded = way == Way::Records;
        reach.want(&places, if request.inferred && !is_shredded { Want::Source } else { Want::Presence });
        if request.locates && places != units {
            reach.follow(units, &[Hop::new(Axis::Descendant, Test::NODE)]);
        }
        let mut columns = columns::bind(request, record, &mut binder)?;
        let bind_pairs = |pairs| Pairs::new(pairs, &columns, request.inferred, &mut binder);
        let mut pairs: Vec<_> = request.pairs.iter().map(bind_pairs).collect::<Result<_>>()?;
        let siblings_agree = request.inferred
            && pairs.is_empty()
            && columns.iter().all(|column| column.code.is_shared_by_siblings());
        let presumes = siblings_agree
            && matches!((way, &routes[..]), (Way::Depth(_), [only]) if only.goes_by_position());
        let within = match way {
            Way::Records => Some(Vec::new()),
            Way::Depth(_)
                if alternatives
                    .iter()
                    .all(|own| own.is_walked_to(depth.min(own.depth()).saturating_sub(1), applies)) =>
            {
                routes.iter().map(Route::within).collect()
            }
            _ => None,
        };
        let nearby = within.filter(|_| pairs.is_empty()).and_then(|within| {
            Nearby::new(within, columns.iter().map(|column| &column.code), request.locates)
        });
        let plain = Plain::new(&columns, &pairs, request.inferred).filter(|_| is_shredded);
        reach.columns.push(places.clone());
        for column in &mut columns {
            let selected = reach.visit(&column.code, &places);
            reach.want(&selected, Want::Source);
            reach.columns.push(selected);
            column.code = binder.optimise(&column.code);
        }
        pairs.iter_mut().for_each(|pairs| pairs.prepare(&mut reach, &mut binder));
        routes.iter_mut().for_each(|route| route.optimise(&mut binder));
        let paths = || alternatives.iter().map(|alternative| alternative.units(depth)).collect();
        let (units, records) = match (way, candidates) {
            (_, Some(candidates)) => (Units::Listed, Records::Listed { routes, candidates }),
            (Way::Records, _) => (Units::Records, Records::Units),
            (Way::Tags, _) => (Units::Tags(paths()), Records::Routes(routes)),
            _ => (Units::Paths(paths()), Records::Routes(routes)),
        };
        let mut unit = reach.unit.prune();
        Ok(Some(Self {
            spine: (way != Way::Depth(0)).then(|| unit.add_spine(&reach.spine_attributes)),
            reads_spine: !reach.spine_attributes.is_empty(),
            unit: Arc::new(unit),
            outer: Arc::new(reach.outer.prune()),
            plain,
            nearby,
            only_nearby: false,
            holds_only_records: false,
            inferred: request.inferred,
            locates: request.locates,
            siblings_agree,
            presumes,
            slots: binder.slots(),
            surveys: OnceLock::new(),
            is_one_of_several: false,
            on_trial: AtomicBool::new(false),
            failed: AtomicBool::new(false),
            units,
            records,
            columns,
            pairs,
            counted,
            unless,
        }))
    }

    /// The same without a survey, in the hope that the walker can answer everything.
    fn only_nearby(self, holds_only_records: bool) -> Self {
        Self { presumes: false, only_nearby: true, holds_only_records, ..self }
    }

    /// `declared`, told which fields XPaths select. An XSD does not describe those, so they are inferred.
    pub fn amend(&self, declared: &Declared) -> Result<Option<Declared>> {
        let is_pinned = declared.pinning.is_some();
        let Some(mut amended) = (is_pinned || self.inferred).then(|| declared.clone()) else {
            return Ok(None);
        };
        for Column { key, derived, .. } in &self.columns {
            match amended.children.iter_mut().find(|child| child.key == *key) {
                Some(pinned) => pinned.derived = Some(Arc::clone(derived)),
                None if is_pinned => {
                    let path = format!("{}{}", if derived.added { "+" } else { "" }, key.local);
                    return Err(crate::Error::usage(format!(
                        "the pinned schema has no column {}",
                        key.local
                    ))
                    .advise(format!(
                        "add a line such as \"{path}\" = \"string\" to the job's [schema.fields]"
                    )));
                }
                None => {
                    amended.children.push(Declared { key: key.clone(), open: true, ..Declared::default() })
                }
            }
        }
        self.pairs.iter().for_each(|pairs| pairs.amend(&mut amended));
        Ok(Some(amended))
    }

    /// Tells what a dataset's `earlier` loads saw which of its fields are maps and pivots.
    pub fn amend_observed(&self, earlier: &mut Observed) {
        self.pairs.iter().for_each(|pairs| pairs.amend_seen(&mut earlier.root));
    }

    /// The lists of maps and pivots that no record has had.
    pub fn unmatched_lists(&self, observed: &Observed) -> Vec<String> {
        self.pairs.iter().filter_map(|pairs| pairs.unmatched(observed)).collect()
    }

    /// Siblings are counted along the spine.
    pub(super) fn counts(&self) -> bool {
        !self.counted.is_empty()
    }

    pub(super) fn is_sized(&self, counter: usize) -> bool {
        self.counted[counter].predicates[0].calls(Function::Last)
    }

    fn survey_size(&self) -> usize {
        2 * self.outer.weight() + usize::from(self.counts())
    }

    pub fn needs_survey(&self) -> bool {
        self.survey_size() > 0 && !self.only_nearby
    }

    /// Whether a record's row is the same whatever else its file holds.
    pub fn is_local(&self) -> bool {
        let counts = self.counts() || (self.locates && self.spine.is_some());
        matches!(self.units, Units::Records | Units::Paths(_)) && !counts && !self.reads_outside()
    }

    /// Whether the walker's shredder is to keep the units as rows.
    pub fn shreds_units(&self) -> bool {
        matches!(self.units, Units::Records) && (self.inferred || self.plain.is_some())
    }

    /// Whether the units are the records, and nothing outside them is read.
    pub fn reads_only_records(&self) -> bool {
        matches!(self.units, Units::Records) && !self.reads_outside()
    }

    fn reads_outside(&self) -> bool {
        self.reads_spine || self.only_nearby || self.outer.weight() > 0
    }

    /// Gives way to the next plan, if there is one to give way to.
    pub fn give_up(&self) {
        self.failed.fetch_or(self.on_trial.load(Ordering::Relaxed), Ordering::Relaxed);
    }

    pub fn has_failed(&self) -> bool {
        self.failed.load(Ordering::Relaxed)
    }

    /// Later passes must read as the one that has just ended did.
    pub fn confirm(&self) {
        self.on_trial.store(false, Ordering::Relaxed);
    }
}

/// Notes what finding the records reads. Gives the places of the units and the records, and any list's candidates.
fn trace(way: Way, routes: &[Route], reach: &mut Reach) -> (Vec<Place>, Vec<Place>, Option<Code>) {
    let rests = |from: &[Place], reach: &mut Reach| {
        routes.iter().flat_map(|route| reach.visit(&route.rest, from)).collect::<Vec<_>>()
    };
    let root = reach.root();
    match way {
        Way::Records => {
            let ends = records::reach_spine(routes, reach, false);
            let units = reach.enter(&ends);
            (units.clone(), units, None)
        }
        Way::Depth(0) => {
            reach.follow(root.clone(), &[Hop::new(Axis::Child, Test::any(Kind::Element))]);
            let records = rests(&root, reach);
            let roots_too = records.iter().flat_map(|&place| reach.root_element(place)).collect::<Vec<_>>();
            (root, [records, roots_too].concat(), None)
        }
        Way::Depth(_) => {
            let (units, records) = records::reach_units(routes, reach);
            (units, records, None)
        }
        Way::Tags => {
            let ends = records::reach_spine(routes, reach, true);
            (Vec::new(), rests(&ends, reach), None)
        }
        Way::Listed => {
            let listed = rests(&root, reach);
            reach.outer.0[0].want = reach.outer.0[0].want.and(Want::Presence);
            let candidates =
                Code::Union(listed.iter().map(|&place| at_or_below(reach.test_at(place))).collect());
            let anywhere = reach.along_spine(&root, true, &Test::any(Kind::Element));
            let units = reach.enter(&anywhere);
            reach.want(&units, Want::Presence);
            let records = reach.visit(&candidates, &units);
            (units, records, Some(candidates))
        }
    }
}

/// The nodes of a unit that pass `test`.
fn at_or_below(test: Test) -> Code {
    let hops = match test.kind {
        Some(Kind::Attribute) => {
            vec![Hop::new(Axis::DescendantOrSelf, Test::NODE), Hop::new(Axis::Attribute, test)]
        }
        Some(Kind::Document) => Vec::new(),
        _ => vec![Hop::new(Axis::DescendantOrSelf, test)],
    };
    Code::path(Code::Context, hops)
}
