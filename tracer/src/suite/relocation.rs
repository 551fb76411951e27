//! Gives each file of a recorded run a place in a test's folder, and points the arguments there.
//!
//! The test's folder stands for the run's working folder. What lay outside that goes beneath
//! one folder in it, under its whole path, so that files keep their neighbours.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Component, Path, PathBuf};

use pathlode_binary::normalize;

use super::argument::path_places;
use crate::format::Input;
use crate::path::{as_path, is_system};

const OUTSIDE: &str = "_root";

/// The move of one run's files.
pub(super) struct Relocation {
    working_folder: PathBuf,
    outside: PathBuf,
    /// The recorded inputs and all folders above them, as bytes so that prefixes can be searched.
    known: BTreeSet<Vec<u8>>,
    /// Folders above the working folder that an argument names.
    named_ancestors: Vec<PathBuf>,
    /// Folders that the rewritten arguments lead through.
    pub folders: BTreeSet<PathBuf>,
}

impl Relocation {
    pub(super) fn new(working_folder: &Path, inputs: &[Input]) -> Self {
        let working_folder = normalize(working_folder);
        let paths = inputs
            .iter()
            .map(|input| normalize(&working_folder.join(&input.path)));
        let mut known = BTreeSet::new();
        for path in paths {
            let ancestors = path.ancestors().filter(|above| above.parent().is_some());
            known.extend(ancestors.map(|above| bytes(above).to_vec()));
        }
        let mut outside = OsString::from(OUTSIDE);
        while known.contains(bytes(&working_folder.join(&outside))) {
            outside.push("_");
        }
        Self {
            working_folder,
            outside: outside.into(),
            known,
            named_ancestors: Vec::new(),
            folders: BTreeSet::new(),
        }
    }

    /// The argument, with each path that would lead out of the test's folder replaced.
    pub(super) fn rewrite(&mut self, argument: &OsStr) -> OsString {
        let mut argument = argument.as_bytes().to_vec();
        let places = path_places(&argument, |path| self.is_input(path));
        for place in places.into_iter().rev() {
            if let Some(copy) = self.redirect(as_path(&argument[place.clone()])) {
                argument.splice(place, copy);
            }
        }
        OsString::from_vec(argument)
    }

    /// Where a recorded file goes: twice, if the run also came to it from a folder above.
    pub(super) fn places(&self, path: &Path) -> Vec<PathBuf> {
        let path = self.absolute(path);
        let mut places = vec![self.place(&path)];
        if self
            .named_ancestors
            .iter()
            .any(|above| path.starts_with(above))
        {
            places.push(self.place_outside(&path));
            places.dedup();
        }
        places
    }

    /// What a link at `place` must hold to lead to the copy of `target`, an absolute path.
    pub(super) fn link_target(&self, place: &Path, target: &Path) -> PathBuf {
        if is_system(target) {
            return target.to_owned();
        }
        let (from, to) = (place.parent().unwrap_or(place), self.place(target));
        let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
        let up = from.iter().skip(shared).map(|_| OsStr::new(".."));
        let path: PathBuf = up.chain(to.iter().skip(shared)).collect();
        if path.as_os_str().is_empty() {
            ".".into()
        } else {
            path
        }
    }

    pub(super) fn absolute(&self, path: &Path) -> PathBuf {
        normalize(&self.working_folder.join(path))
    }

    fn redirect(&mut self, path: &Path) -> Option<Vec<u8>> {
        let absolute = self.absolute(path);
        if path.is_relative() && !normalize(path).starts_with("..") {
            self.note_detours(path);
            return None;
        }
        if is_system(&absolute) || path.is_absolute() && !self.looks_like_path(&absolute) {
            return None;
        }
        let place = self.place(&absolute);
        if absolute != self.working_folder && self.working_folder.starts_with(&absolute) {
            self.named_ancestors.push(absolute.clone());
            self.folders.insert(place.clone());
        }
        let exists = |parent: &&Path| self.known.contains(bytes(parent)) || parent.is_dir();
        if let Some(parent) = absolute.parent().filter(exists) {
            self.folders.insert(self.place(parent));
        }
        let mut copy = match bytes(&place) {
            [] => b".".to_vec(),
            name @ [b'-' | b'+' | b'@', ..] => [b"./", name].concat(),
            name => name.to_vec(),
        };
        copy.extend(bytes(path).last().filter(|&&last| last == b'/'));
        Some(copy)
    }

    /// `a/../x` only works if there is an `a`.
    fn note_detours(&mut self, path: &Path) {
        if self.is_input(path) {
            let detours = path
                .ancestors()
                .filter(|part| part.ends_with(Component::ParentDir));
            self.folders
                .extend(detours.filter_map(Path::parent).map(normalize));
        }
    }

    fn is_input(&self, path: &Path) -> bool {
        self.known.contains(bytes(&self.absolute(path)))
    }

    /// Tells `/tmp/out` from sed's `/a/p` or cut's `/`: a path starts at a folder that exists, or
    /// is the start of an input's name, as `/x` is for `gzip -d /x`.
    fn looks_like_path(&self, absolute: &Path) -> bool {
        let top: PathBuf = absolute.components().take(2).collect();
        let stem = [bytes(absolute), b"."].concat();
        let next = self.known.range(stem.clone()..).next();
        top.parent().is_some()
            && (self.is_input(&top)
                || self.working_folder.starts_with(&top)
                || next.is_some_and(|input| input.starts_with(&stem))
                || top.exists())
    }

    fn place(&self, absolute: &Path) -> PathBuf {
        match absolute.strip_prefix(&self.working_folder) {
            Ok(inside) => inside.to_owned(),
            Err(_) => self.place_outside(absolute),
        }
    }

    fn place_outside(&self, absolute: &Path) -> PathBuf {
        self.outside.iter().chain(absolute.iter().skip(1)).collect()
    }
}

fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}
