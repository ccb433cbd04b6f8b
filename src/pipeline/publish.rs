//! Names a load's finished files, brings a dataset's earlier parts to their schema, and commits both.

use std::path::Path;

use indexmap::IndexMap;
use tempfile::TempPath;

use super::assemble::Assembler;
use super::drafts::Draft;
use super::load::Load;
use super::notes::some_of;
use super::regroup::Regrouping;
use super::tables::Selector;
use super::totals::Totals;
use super::writer::{Lane, Stage};
use crate::dataset::names;
use crate::dataset::{Changes, Dataset, Folder, Found, Table, describe};
use crate::error::{Error, Result, closest};
use crate::report::{FileReport, Report};
use crate::schema::Taken;
use crate::shape::normalize::Counts;
use crate::shape::partition::{self, NULL_PARTITION, escape};
use crate::write::Stored;

/// What one commit adds and replaces.
struct Commit<'a> {
    dataset: &'a Dataset,
    report: &'a mut Report,
    /// The names of the tables' folders.
    taken: Taken,
    drafts: Vec<(TempPath, String)>,
}

impl Load<'_> {
    fn earlier(&self, selector: &Selector) -> Option<&Table> {
        let mut tables = self.dataset.manifest.tables.iter();
        tables.find(|table| table.rows > 0 && selector.is_for(&table.name, &table.root))
    }

    /// The tables that get new rows, or that the dataset does not have yet.
    fn touched(&self, totals: &Totals) -> Vec<(usize, Selector)> {
        let mut tables = self.tables.in_use(totals);
        tables.retain(|(table, selector)| {
            self.writer.lanes[*table].has_rows() || self.earlier(selector).is_none()
        });
        tables
    }

    /// Fails if the dataset cannot take the tables as they are at `stages`, or not without `--evolve`.
    pub fn refuse_changes(&mut self, totals: &Totals, stages: &[Stage]) -> Result<()> {
        let (mut all, touched) = (Changes::default(), self.touched(totals));
        self.require_partition_columns(&touched, stages)?;
        for (index, selector) in &touched {
            let Some(table) = self.earlier(selector) else { continue };
            let (new, inferred) =
                (describe(&stages[*index].recipe.template.columns), !self.tables.job(*index).is_pinned());
            let respelled = table.found.respelled(&stages[*index].recipe.plan);
            let Changes { possible, impossible, .. } =
                Changes::between(&table.schema, &new, &table.partition_by, &respelled, inferred);
            let path = table.folders.first().map_or("", |folder| &folder.path);
            let place = |change: String| {
                if self.dataset.manifest.tables.len() > 1 { format!("in {path}, {change}") } else { change }
            };
            all.possible.extend(possible.into_iter().map(place));
            all.impossible.extend(impossible.into_iter().map(place));
        }
        let listed = |changes: &[String]| {
            const SHOWN: usize = 100;
            let more = changes.len().checked_sub(SHOWN + 1).map(|more| format!("and {} more", more + 1));
            changes
                .iter()
                .take(SHOWN)
                .cloned()
                .chain(more)
                .map(|line| format!("\n  {line}"))
                .collect::<String>()
        };
        let error = match (&all.possible[..], &all.impossible[..]) {
            ([], []) => return Ok(()),
            (possible, []) if self.run.job.options.evolve => {
                self.report.notes.push(format!("the earlier parts were evolved: {}", some_of(possible)));
                return Ok(());
            }
            (possible, []) => Error::data(format!("the new inputs need a wider schema than the dataset's:{}", listed(possible)))
                .advise("nothing was added; to bring the earlier parts to that schema, add --evolve"),
            (_, impossible) => Error::data(format!(
                "the new inputs need a schema that --evolve cannot give the earlier parts exactly:{}",
                listed(impossible)
            ))
            .advise(
                "nothing was added; give the options that the dataset was made with, keep a field's type with \
                 --type FIELD=TYPE, or load all inputs anew with --overwrite",
            ),
        };
        Err(error.in_file(self.dataset.name_of("")))
    }

    fn require_partition_columns(&self, touched: &[(usize, Selector)], stages: &[Stage]) -> Result<()> {
        let lanes = &self.writer.lanes;
        let with_rows = || touched.iter().filter(|(table, _)| lanes[*table].has_rows());
        let columns = || {
            with_rows()
                .flat_map(|(table, _)| &stages[*table].recipe.template.columns)
                .map(|column| &*column.label.name)
        };
        let new = with_rows().filter(|(_, selector)| {
            self.earlier(selector).is_none() && self.dataset.manifest.tables.is_empty()
        });
        let mut wanted = new.flat_map(|(table, _)| &lanes[*table].spread.partition_by);
        let Some(name) =
            wanted.find(|name| *name != partition::ELEMENT && !columns().any(|column| column == *name))
        else {
            return Ok(());
        };
        let advice = match closest(name, columns()) {
            Some(meant) => format!("did you mean {meant}?"),
            None => format!("the columns are {}", some_of(&columns().map(str::to_owned).collect::<Vec<_>>())),
        };
        Err(Error::usage(format!("there is no column `{name}` to partition by")).advise(advice))
    }

    /// Commits all that has been drafted, which the writer has flushed at `stages`.
    pub fn publish(&mut self, totals: &Totals, stages: &[Stage]) -> Result<()> {
        let (mut manifest, touched) = (self.dataset.manifest.clone(), self.touched(totals));
        let replaced = |table: &Table| {
            table.name.is_none() || touched.iter().any(|(_, selector)| selector.name == table.name)
        };
        manifest.tables.retain(|table| table.rows > 0 || !replaced(table));
        let new = touched.iter().filter(|(_, selector)| self.earlier(selector).is_none()).count();
        let several = manifest.tables.len() + new > 1;
        if several
            && manifest.tables.iter().flat_map(|table| &table.folders).any(|folder| folder.path.is_empty())
        {
            let other = touched.iter().find(|(_, selector)| self.earlier(selector).is_none());
            let record = other.map_or("", |(_, selector)| &selector.record);
            return Err(Error::data(format!(
                "the dataset is one table, of `{}`, and cannot take `{record}` too",
                manifest.tables[0].record
            ))
            .advise("nothing was added; pick files with --include, or load these into another folder")
            .in_file(self.dataset.name_of("")));
        }
        let taken =
            Taken::new(manifest.tables.iter().flat_map(|table| &table.folders).map(|folder| &*folder.path));
        let mut commit =
            Commit { dataset: self.dataset, report: &mut self.report, taken, drafts: Vec::new() };
        commit.report.columns = 0;
        for (index, selector) in touched {
            let (lane, stage) = (&mut self.writer.lanes[index], &stages[index]);
            let at = manifest.tables.iter().position(|table| selector.is_for(&table.name, &table.root));
            let table = match at {
                Some(at) => &mut manifest.tables[at],
                None => manifest.tables.push_mut(commit.new_table(selector, lane, stage, several)),
            };
            if let Some(field) =
                lane.eras.iter().find_map(|era| lane.spread.needs_source(&era.stage.recipe, &stage.recipe))
            {
                return Err(Error::data(format!("{field} changed, and a feed cannot be read again"))
                    .advise("pin its type in the job"));
            }
            let assembler = Assembler::new(self.run, &self.writer.folder, &lane.spread, stage)?;
            commit.add(table, &assembler, assembler.assemble(std::mem::take(&mut lane.eras))?)?;
            (table.keys, table.found) =
                (lane.counts.0.clone(), Found::new(&stage.observed, &stage.recipe.plan));
        }
        let loaded: Vec<_> = self.loaded.drain(..).flatten().collect();
        let ids: foldhash::HashSet<_> = loaded.iter().map(|input| &input.id).collect();
        manifest.inputs.retain(|earlier| !ids.contains(&earlier.id));
        manifest.inputs.extend(loaded);
        manifest.limited = self.run.job.options.limit.is_some() && !totals.complete;
        self.run.control.proceed()?;
        let drafts = commit.drafts;
        self.dataset.commit(manifest, drafts)
    }
}

impl Commit<'_> {
    fn new_table(
        &mut self,
        Selector { name, root, record }: Selector,
        lane: &Lane,
        stage: &Stage,
        several: bool,
    ) -> Table {
        let kind = stage.recipe.plan.first_kind().unwrap_or("record");
        let called = name
            .as_deref()
            .or(several.then(|| root.as_deref().unwrap_or(kind)))
            .or(lane.spread.normalize.then_some(kind));
        let path = called.map(|name| names::visible(&escape(name), &mut self.taken)).unwrap_or_default();
        let (normalize, partition_by) = (lane.spread.normalize, lane.spread.partition_by.clone());
        let folders = vec![Folder { path, ..Folder::default() }];
        Table { name, root, record, normalize, partition_by, folders, ..Table::default() }
    }

    /// Gives `table` the assembler's schema, and the `files` of each of its outputs.
    fn add(&mut self, table: &mut Table, assembler: &Assembler, files: Vec<Vec<Draft>>) -> Result<()> {
        let (schema, earlier) = (describe(&assembler.stage.recipe.template.columns), table.folders.clone());
        let mut taken =
            Taken::new(assembler.outputs[0].layout.template.columns.iter().map(|column| &*column.label.name));
        let levels = assembler.partitioning(&table.partition_by);
        let levels: Vec<_> = levels.iter().map(|name| names::visible(name, &mut taken)).collect();
        if table.rows > 0 && levels != earlier[0].levels {
            return Err(Error::data(
                "the new inputs would be partitioned by other columns than the dataset is",
            )
            .advise("nothing was added; load all inputs anew with --overwrite"));
        }
        table.folders[0].levels = levels;
        for (list, output) in &assembler.outputs {
            if table.folders.iter().all(|folder| folder.list != *list) {
                let path = names::visible(
                    &format!("{}{}", earlier[0].path, escape(&output.suffix)),
                    &mut self.taken,
                );
                table.folders.push(Folder { path, list: list.clone(), ..Folder::default() });
            }
            self.report.columns += output.layout.template.leaves();
        }
        if table.rows > 0 && table.schema != schema {
            self.evolve(&earlier, &mut table.folders, assembler)?;
        }
        for ((list, _), mut files) in assembler.outputs.iter().zip(files) {
            let Some(folder) = table.folders.iter_mut().find(|folder| folder.list == *list) else { continue };
            // Readers learn the columns from a part.
            if files.is_empty() && folder.parts.is_empty() && folder.levels.is_empty() {
                files.push(assembler.empty(list)?);
            }
            for draft in files {
                let rows = if list.is_empty() { draft.rows } else { 0 };
                (table.rows, self.report.rows) = (table.rows + rows, self.report.rows + rows);
                let partition =
                    names::partition(&folder.levels, draft.partitions.first().map_or(&[], |values| values));
                if partition.contains(NULL_PARTITION)
                    && !self.report.notes.iter().any(|note| note.contains(NULL_PARTITION))
                {
                    self.report.notes.push(format!("partition values that are absent or empty are under {NULL_PARTITION}, and read as null"));
                }
                self.push(draft, folder.add(&partition))?;
            }
        }
        table.schema = schema;
        Ok(())
    }

    fn push(&mut self, draft: Draft, part: String) -> Result<()> {
        let bytes = Some(draft.file.metadata()?.len());
        self.report.outputs.push(FileReport { name: self.dataset.name_of(&part), bytes, rows: draft.rows });
        self.drafts.push((draft.file, part));
        Ok(())
    }

    /// Replaces each part of the `earlier` folders under its own name, and fills the child tables that are new.
    fn evolve(&mut self, earlier: &[Folder], folders: &mut [Folder], assembler: &Assembler) -> Result<()> {
        let mut parts = IndexMap::new();
        for folder in earlier {
            let fetch = |part: String| self.dataset.fetch(&part).map(|file| Some((part, file?))).transpose();
            parts.insert(&*folder.list, folder.files().filter_map(fetch).collect::<Result<Vec<_>>>()?);
        }
        let paths = |list: &str| {
            Some(parts.get(list)?.iter().map(|(_, file)| (**file).as_ref()).collect::<Vec<&Path>>())
        };
        let regrouping = Regrouping::new(&assembler.outputs, &Counts::default(), paths)?;
        for (list, output) in &assembler.outputs {
            let (home, moves) = (regrouping.home_of(list), regrouping.moves(list).then_some(&regrouping));
            let mut new_parts = assembler.drafts(list, assembler.spread.max_file_size);
            for (part, file) in &parts[home] {
                let mut replacement = assembler.drafts(list, None);
                let mut copy = || {
                    let stored = Stored::open((**file).as_ref())?;
                    if moves.is_none() && stored.template.arrow_fields() == *output.layout.arrow.fields() {
                        return Ok(());
                    }
                    let drafts = if home == list {
                        replacement.open().map(drop).map(|()| &mut replacement)?
                    } else {
                        &mut new_parts
                    };
                    assembler.copy(list, &stored, &Vec::from_iter(0..stored.row_groups()), moves, drafts)
                };
                copy().map_err(|error: Error| error.in_file(self.dataset.name_of(part)))?;
                self.drafts.extend(replacement.finish()?.pop().map(|draft| (draft.file, part.clone())));
            }
            if let Some(folder) = folders.iter_mut().find(|folder| folder.list == *list) {
                new_parts.finish()?.into_iter().try_for_each(|draft| self.push(draft, folder.add("")))?;
            }
        }
        Ok(())
    }
}
