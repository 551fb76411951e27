//! The hidden items of `pathlode_tracer::output` that public signatures expose.

use std::io;
use std::path::{Path, PathBuf};

use pathlode_tracer::output::{OutputError, OutputFolder};

literal!(OutputError::InTheWay {
    path: PathBuf,
    command: String
});
literal!(OutputError::Taken {
    folder: PathBuf,
    owner: String
});
literal!(OutputError::Io {
    path: PathBuf,
    cause: io::Error
});
literal!(OutputError::SetAside { folder: PathBuf, cause: Box<OutputError> });
implements!(OutputError: Send, Sync, std::error::Error);

const _: fn(&Path, &str, &[&str]) -> Result<OutputFolder, OutputError> = OutputFolder::begin;
const _: fn(&OutputFolder) -> &Path = OutputFolder::staging;
const _: fn(OutputFolder) -> Result<(), OutputError> = OutputFolder::commit;
implements!(OutputFolder: Send, Sync);
call!(|folder: &OutputFolder| -> Result<(), OutputError> {
    folder.write("name", |file| file.flush())
});
