//! `generate` for a whole program.

use anyhow::{Result, bail};
use pathlode_generator::table::Row;
use pathlode_tracer::output::OutputFolder;

use super::session::{Generated, Session};

pub(super) fn list(_: &Session) -> Result<Vec<Row>> {
    bail!("whole programs are not supported yet")
}

pub(super) fn generate(_: &Session, _: &OutputFolder) -> Result<Generated> {
    bail!("whole programs are not supported yet")
}
