//! Tests of the command and the public API. They are one binary, since each takes long to link.

mod append;
mod commands;
mod common;
mod datasets;
mod distributed;
mod docs;
mod failures;
mod from_column;
mod inputs;
mod job;
mod late_changes;
mod mapping;
mod records;
mod select;
mod shape;
mod types;
mod xsd;
