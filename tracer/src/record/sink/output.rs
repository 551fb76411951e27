//! The trace file of a run that is being recorded.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fs, io};

use crate::format::{EventBuffer, Origin, Run, TraceWriter};
use crate::record::RecordError;

/// After a failed write the rings are still emptied, so that the program goes on. It is shared,
/// since a test is judged while the processes that it left are still recorded.
#[derive(Clone)]
pub(in crate::record) struct Output(Arc<(PathBuf, Mutex<io::Result<TraceWriter>>)>);

impl Output {
    pub(crate) fn create(
        folder: &Path,
        run: &Run,
        origin: Option<&Origin>,
    ) -> Result<Self, RecordError> {
        let create = || TraceWriter::create_for(folder, run, origin);
        let created = create().or_else(|_| fs::create_dir_all(folder).and_then(|()| create()));
        let (writer, path) = created.map_err(|cause| RecordError::writing(folder, &cause))?;
        Ok(Self(Arc::new((path, Mutex::new(Ok(writer))))))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0.0
    }

    pub(crate) fn write<T>(&self, write: impl FnOnce(&mut TraceWriter) -> io::Result<T>) {
        let mut writer = self.writer();
        if let Ok(Err(error)) = writer.as_mut().map(write) {
            *writer = Err(error);
        }
    }

    pub(super) fn flush(&self, events: &mut EventBuffer) {
        self.write(|writer| writer.events(events));
        events.clear();
    }

    /// Fails if any write has.
    pub(crate) fn check(&self) -> Result<(), RecordError> {
        let writer = self.writer();
        let checked = writer.as_ref().map(drop);
        checked.map_err(|cause| RecordError::writing(self.path(), cause))
    }

    fn writer(&self) -> MutexGuard<'_, io::Result<TraceWriter>> {
        self.0.1.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
