//! Finds the older build of a program, and of each of its libraries.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use pathlode_binary::{Binary, real_path};

use crate::Result;
use crate::driver::request::Context;
use crate::error::RequestError;
use crate::goals::cover::Targets;
use crate::model::{Builds, Model};
use crate::subjects::program::OlderBuild;

/// The older build of one program.
pub(super) struct Older {
    executable: Arc<Binary>,
    /// The folder of the new executable.
    home: PathBuf,
    /// Where its libraries are that it would not load by itself.
    folders: Vec<PathBuf>,
}

/// Such as `libz` for `libz.so.1.3`.
fn stem(path: &Path) -> Option<&[u8]> {
    path.file_name()?
        .as_encoded_bytes()
        .split(|&it| it == b'.')
        .next()
}

impl Older {
    pub(super) fn new(executable: Binary, new: &Binary) -> Self {
        Self {
            home: real_path(new.path()).with_file_name(""),
            folders: Vec::new(),
            executable: Arc::new(executable),
        }
    }

    /// A copy of a build folder still names the original's libraries. Its own are then those at the
    /// same place from its executable, or beside that.
    fn library(&mut self, context: Context, new: &Path) -> Option<PathBuf> {
        let (new, linked) = (real_path(new), self.executable.elf().own_libraries());
        let linked = linked
            .iter()
            .map(|it| real_path(it.path()))
            .find(|it| stem(it) == stem(&new));
        if let Some(own) = linked.clone().filter(|it| *it != new) {
            return Some(own);
        }
        let folder = real_path(self.executable.path()).with_file_name("");
        let mut shared = self.home.ancestors().zip(folder.ancestors());
        let placed = shared.find_map(|(home, own)| Some(own.join(new.strip_prefix(home).ok()?)));
        let mut copies = placed
            .into_iter()
            .chain(new.file_name().map(|it| folder.join(it)));
        let copy = copies.find(|it| it.is_file() && real_path(it) != new);
        match (&copy, linked) {
            (Some(copy), Some(_)) => self.folders.push(copy.with_file_name("")),
            (None, Some(_)) => context.warn(format!(
                "both builds load {}, so no change to it can show: put its older build beside {}",
                new.display(),
                self.executable.path().display()
            )),
            (_, None) => {}
        }
        copy
    }

    /// Compares `model` with its older build, if it has one.
    pub(super) fn compare(
        &mut self,
        context: Context,
        model: Model,
        is_executable: bool,
    ) -> Result<Model> {
        let old = match is_executable {
            true => self.executable.clone(),
            false => match self.library(context, model.binary().path()) {
                Some(path) => Arc::new(Binary::open(path).map_err(RequestError::Older)?),
                None => return Ok(model),
            },
        };
        let builds = Builds::new(old.clone(), model.binary().clone());
        Ok(model.against(Arc::new(Model::whole(old, Arc::default())), builds))
    }

    /// `linked` are the searched parts that the new program does not open by itself.
    pub(super) fn build(self, linked: &[Targets]) -> OlderBuild {
        let given = std::env::var_os("LD_LIBRARY_PATH").filter(|it| !it.is_empty());
        let folders =
            (self.folders.iter().cloned()).chain(given.iter().flat_map(std::env::split_paths));
        let library_path = (!self.folders.is_empty()).then(|| std::env::join_paths(folders).ok());
        OlderBuild {
            models: linked
                .iter()
                .filter_map(|it| Some(it.model.change()?.old.clone()))
                .collect(),
            library_path: library_path.flatten(),
        }
    }
}
