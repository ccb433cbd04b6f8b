//! A Parquet file under a temporary name.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use arrow_schema::Schema;
use parquet::arrow::{ARROW_SCHEMA_META_KEY, encode_arrow_schema};
use parquet::column::writer::ColumnCloseResult;
use tempfile::TempPath;

use super::footer::{Footer, MAGIC};
use super::layout::Layout;
use super::row_group::RowGroup;
use crate::disk::Appender;
use crate::error::Result;
use crate::table::Column;

pub struct ParquetFile {
    file: Appender,
    footer: Footer,
    path: TempPath,
    pub layout: Arc<Layout>,
    pub rows: u64,
    /// What the row groups so far will add to the footer, or a little more.
    footer_size: u64,
}

impl ParquetFile {
    /// A hidden file in `folder`, which is removed unless it is persisted.
    pub fn create(folder: &Path, layout: Arc<Layout>) -> Result<Self> {
        // Unlike a plain temporary file, it gets the permissions of any new file.
        let create = |path: &Path| File::create_new(path);
        let named =
            tempfile::Builder::new().prefix(".xml2parquet-").suffix(".tmp").make_in(folder, create)?;
        let (file, path) = named.into_parts();
        let (mut file, footer) = (Appender::new(file), Footer::new(&layout)?);
        file.append(MAGIC)?;
        Ok(Self { file, footer, path, layout, rows: 0, footer_size: 0 })
    }

    /// The size that it would have if it were finished now, or a little more.
    pub fn size(&self) -> u64 {
        self.footer.offset() + self.footer_size + self.layout.footer_size()
    }

    pub fn append(&mut self, group: RowGroup) -> Result<()> {
        self.footer_size += group.footer_size();
        group
            .chunks
            .iter()
            .flat_map(|chunk| &chunk.pages)
            .try_for_each(|page| self.file.append(page.clone()))?;
        self.rows += self.footer.add(group.chunks.into_iter().map(|chunk| chunk.close))?;
        Ok(())
    }

    /// Writes the footer.
    pub fn finish(mut self, metadata: &[(String, String)]) -> Result<TempPath> {
        // Arrow readers look in the schema, and others in the footer itself.
        let schema = Schema::new_with_metadata(
            self.layout.arrow.fields().clone(),
            metadata.iter().cloned().collect::<std::collections::HashMap<_, _>>(),
        );
        let arrow = (ARROW_SCHEMA_META_KEY.to_owned(), encode_arrow_schema(&schema));
        self.file.append(self.footer.finish(metadata.iter().cloned().chain([arrow]))?)?;
        self.file.finish()?;
        Ok(self.path)
    }
}

impl Layout {
    /// What the schema and the metadata take of a footer, or a little more.
    pub fn footer_size(&self) -> u64 {
        fn of(columns: &[Column]) -> usize {
            let own = |column: &Column| {
                (200 + 3 * column.label.name.len() + 2 * column.label.xpath.len())
                    * (1 + usize::from(column.is_repeated()))
            };
            columns.iter().map(|column| own(column) + of(column.fields())).sum()
        }
        1500 + of(&self.template.columns) as u64
    }
}

impl RowGroup {
    /// The bytes of its pages.
    pub fn size(&self) -> u64 {
        self.chunks.iter().flat_map(|chunk| &chunk.pages).map(|page| page.len() as u64).sum()
    }

    /// What it adds to a file's footer and page index, or a little more.
    pub fn footer_size(&self) -> u64 {
        let of = |close: &ColumnCloseResult| {
            let bounds = close.metadata.statistics().map_or(0, |statistics| {
                [statistics.min_bytes_opt(), statistics.max_bytes_opt()]
                    .iter()
                    .flatten()
                    .map(|bound| bound.len())
                    .sum()
            });
            let path: usize = close.metadata.column_path().parts().iter().map(|part| part.len() + 2).sum();
            let pages = close.offset_index.as_ref().map_or(0, |index| index.page_locations.len());
            100 + path + 2 * bounds + pages * (40 + bounds)
        };
        self.chunks.iter().map(|chunk| of(&chunk.close) as u64).sum()
    }
}
