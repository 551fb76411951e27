//! The library and its headers, and how the user's compiler builds something against them.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pathlode_binary::Binary;
use pathlode_binary::dwarf::Sources;
use pathlode_tracer::sandbox::Scratch;

use crate::error::{ApiError, FunctionError};
use crate::subjects::compiler::{Compiler, Said};
use crate::{Error, Result};

/// What the tests, and all that is compiled to find them, include before the library's headers.
const SYSTEM_HEADERS: [&str; 11] = [
    "dirent.h",
    "errno.h",
    "fcntl.h",
    "limits.h",
    "math.h",
    "stdint.h",
    "stdio.h",
    "stdlib.h",
    "string.h",
    "sys/wait.h",
    "unistd.h",
];
const CPP_HEADERS: [&str; 4] = ["new", "stdexcept", "string", "utility"];
/// How often a file is compiled again without the pieces that failed.
const ATTEMPTS: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Shared,
    Archive,
    Source,
    /// A source file that stands in for its own header.
    Included,
}

pub(crate) struct Library {
    /// Absolute, as the headers are.
    pub path: PathBuf,
    form: Form,
    pub headers: Vec<PathBuf>,
    /// The folders that the headers need beyond the user's flags.
    folders: Vec<PathBuf>,
    /// The library, or a program that holds all of it. None if it is included.
    pub binary: Option<Arc<Binary>>,
    /// What a program is linked with: for a source file, its object.
    linked: PathBuf,
    needs_cpp_runtime: bool,
    pub is_cpp: bool,
    /// That of the headers' language.
    pub compiler: Compiler,
    pub c_compiler: Compiler,
    pub(super) scratch: Scratch,
}

pub(crate) fn is_cpp_file(path: &Path) -> bool {
    let known = [
        "cc", "cpp", "cxx", "c++", "C", "hh", "hpp", "hxx", "h++", "H",
    ];
    path.extension()
        .is_some_and(|it| known.iter().any(|known| it == *known))
}

fn is_source(path: &Path) -> bool {
    is_cpp_file(path) || path.extension().is_some_and(|it| it == "c" || it == "h")
}

fn absolute(path: &Path) -> Result<PathBuf> {
    let unreadable = |cause| ApiError::Unreadable(path.into(), cause);
    let about = fs::metadata(path).map_err(unreadable)?;
    let is_plain = !path.to_string_lossy().contains(['"', '\n']);
    if !about.is_file() || !is_plain {
        return Err(ApiError::NoFile(path.into()).into());
    }
    Ok(pathlode_binary::normalize(
        &std::path::absolute(path).map_err(unreadable)?,
    ))
}

impl Library {
    /// A source file that is among `headers` is included, and not linked.
    pub(crate) fn open(path: &Path, headers: &[PathBuf], compiler: Compiler) -> Result<Self> {
        let path = absolute(path)?;
        let headers = headers
            .iter()
            .map(|it| absolute(it))
            .collect::<Result<Vec<_>>>()?;
        let bytes = fs::read(&path).map_err(Error::file(&path))?;
        let form = match () {
            () if is_source(&path) && headers.contains(&path) => Form::Included,
            () if is_source(&path) => Form::Source,
            () if bytes.starts_with(b"!<arch>") || bytes.starts_with(b"!<thin>") => Form::Archive,
            () if path.extension().is_some_and(|it| it == "o") => Form::Archive,
            () => Form::Shared,
        };
        let mentions = |word: &[u8]| bytes.windows(word.len()).any(|it| it == word);
        let mut library = Self {
            needs_cpp_runtime: is_cpp_file(&path) || form == Form::Archive && mentions(b"\0_Z"),
            linked: path.clone(),
            folders: Vec::new(),
            binary: None,
            is_cpp: false,
            c_compiler: compiler.clone(),
            scratch: Scratch::new().map_err(Error::system("make a scratch folder"))?,
            path,
            form,
            headers,
            compiler,
        };
        for header in library.headers.clone() {
            library.add_folder(library.root_of(&header));
        }
        library.binary = library.whole()?.map(Arc::new);
        if library.headers.iter().any(|it| is_cpp_file(it)) {
            library.use_cpp()?;
        }
        Ok(library)
    }

    pub(super) fn use_cpp(&mut self) -> Result<()> {
        (self.is_cpp, self.compiler) = (true, self.c_compiler.for_cpp()?);
        Ok(())
    }

    /// Whether a header has what no C header has. It settles whose complaint to show.
    pub(super) fn looks_like_cpp(&self) -> bool {
        let is_cpp = |line: &str| {
            ["namespace ", "class ", "template"]
                .iter()
                .any(|it| line.starts_with(it))
        };
        let mut texts = self.headers.iter().filter_map(|it| fs::read(it).ok());
        texts.any(|text| String::from_utf8_lossy(&text).lines().any(is_cpp))
    }

    pub(crate) fn is_shared(&self) -> bool {
        self.form == Form::Shared
    }

    fn whole(&mut self) -> Result<Option<Binary>> {
        let binary = match self.form {
            Form::Included => return Ok(None),
            Form::Shared => Binary::open(&self.path)?,
            Form::Source | Form::Archive => {
                if self.form == Form::Source {
                    self.compile_source()?;
                }
                let main = self.write("main.c", "int main(void) { return 0; }\n")?;
                let program = self.scratch.path().join("whole");
                let said = self.link(&self.c_compiler, &[main], &program)?;
                self.require(&said, &self.path)?;
                Binary::open(program).map_err(|_| ApiError::NoDebugInfo(self.path.clone()))?
            }
        };
        if self.is_shared() && !binary.elf().is_library() {
            return Err(ApiError::NoLibrary(self.path.clone()).into());
        }
        if (binary.elf()).mentions(&["__asan_init", "__tsan_init", "__msan_init"]) {
            return Err(ApiError::Sanitized(self.path.clone()).into());
        }
        Ok(Some(binary))
    }

    fn compile_source(&mut self) -> Result<()> {
        let compiler = match is_cpp_file(&self.path) {
            true => self.c_compiler.for_cpp()?,
            false => self.c_compiler.clone(),
        };
        self.linked = self.scratch.path().join("library.o");
        let mut words =
            Vec::from(["-g", "-O0", "-w", "-fPIC", "-c", RENAMED_MAIN].map(OsString::from));
        words.extend(self.compile_flags(&compiler));
        words.extend([
            self.path.clone().into(),
            "-o".into(),
            self.linked.clone().into(),
        ]);
        self.require(&self.run(&compiler, words)?, &self.path)
    }

    /// The folder from which users name a header.
    fn root_of(&self, header: &Path) -> PathBuf {
        let above = || header.ancestors().skip(1);
        let root = above().find(|it| self.is_given(it));
        let root = root.or_else(|| above().take(3).find(|it| it.ends_with("include")));
        root.or(header.parent()).unwrap_or(header).to_owned()
    }

    fn is_given(&self, folder: &Path) -> bool {
        let flags = self.compiler.flags.iter();
        let mut given = flags.map(|it| Path::new(it.strip_prefix("-I").unwrap_or(it)));
        let real = folder.canonicalize().ok();
        folder == Path::new("/usr/include") || given.any(|it| it.canonicalize().ok() == real)
    }

    fn add_folder(&mut self, folder: PathBuf) {
        if !self.folders.contains(&folder) && folder != Path::new("/usr/include") {
            self.folders.push(folder);
        }
    }

    /// Adds the folder of a header that the compiler has missed, if it lies near the library or is
    /// one that the library was built with.
    pub(super) fn find_missing(&mut self, said: &str) -> bool {
        let missing = said.lines().find_map(|line| {
            let rest = line.split_once("fatal error: ")?.1;
            let name = (rest.strip_suffix(": No such file or directory"))
                .or(rest.strip_suffix(" file not found"));
            Some(name?.trim_matches('\''))
        });
        let built_with = self
            .binary
            .iter()
            .flat_map(|it| Sources::of(&it.dwarf()).header_folders);
        let near = self.headers.iter().chain([&self.path]);
        let starts = Vec::from_iter(
            near.filter_map(|it| Some(it.parent()?.to_owned()))
                .chain(built_with),
        );
        let around = starts.iter().flat_map(|it| it.ancestors().take(3));
        let mut folders = around.flat_map(|it| [it.to_owned(), it.join("include")]);
        let found = folders.find(|it| {
            missing.is_some_and(|name| it.join(name).is_file()) && !self.folders.contains(it)
        });
        found.map(|folder| self.folders.push(folder)).is_some()
    }

    /// The directives that a file begins with. `as_cpp` says how it will be compiled.
    pub(crate) fn includes(&self, as_cpp: bool, streams: bool) -> String {
        let cpp = CPP_HEADERS
            .iter()
            .chain(streams.then_some(&"sstream"))
            .filter(|_| as_cpp);
        let system = String::from_iter(
            SYSTEM_HEADERS
                .iter()
                .chain(cpp)
                .map(|it| format!("#include <{it}>\n")),
        );
        let named = |header: &PathBuf| {
            let name = header.strip_prefix(self.root_of(header)).unwrap_or(header);
            format!("#include \"{}\"\n", name.display())
        };
        let mut own = String::from_iter(self.headers.iter().map(named));
        if self.form == Form::Included {
            own = format!("#define main subject_main\n{own}#undef main\n");
        }
        if as_cpp && !self.is_cpp {
            own = format!("extern \"C\" {{\n{own}}}\n");
        }
        format!("#ifndef _DEFAULT_SOURCE\n#define _DEFAULT_SOURCE\n#endif\n{system}\n{own}")
    }

    fn compile_flags(&self, compiler: &Compiler) -> Vec<OsString> {
        let mut is_value = false;
        let mut is_for_linker = |word: &&String| {
            let is_input = !word.starts_with('-') && Path::new(word).is_file();
            let was_value =
                std::mem::replace(&mut is_value, matches!(&***word, "-include" | "-imacros"));
            is_input && !was_value || ["-l", "-L", "-Wl,"].iter().any(|it| word.starts_with(it))
        };
        let theirs = compiler
            .flags
            .iter()
            .filter(|it| !is_for_linker(it))
            .map(OsString::from);
        let ours = self
            .folders
            .iter()
            .map(|it| OsString::from_iter(["-I".as_ref(), it.as_os_str()]));
        ours.chain(theirs).collect()
    }

    /// What follows a test file in the command that builds it. `place` spells each path.
    pub(crate) fn test_arguments(
        &self,
        as_cpp: bool,
        place: &dyn Fn(&Path) -> PathBuf,
    ) -> Vec<OsString> {
        let joined = |before: &str, path: &Path| {
            OsString::from_iter([before.as_ref(), place(path).as_os_str()])
        };
        let mut words = Vec::from_iter(self.folders.iter().map(|it| joined("-I", it)));
        let (path, folder) = (joined("", &self.path), self.path.with_file_name(""));
        match self.form {
            Form::Shared => words.extend([path, "-Xlinker".into(), joined("-rpath=", &folder)]),
            Form::Source if as_cpp && !is_cpp_file(&self.path) => {
                words.extend(["-xc".into(), path, "-xnone".into()])
            }
            Form::Source | Form::Archive => words.push(path),
            Form::Included => words.extend(PRUNED.map(OsString::from)),
        }
        words.extend((self.needs_cpp_runtime && !as_cpp).then(|| "-lstdc++".into()));
        words
    }

    pub(super) fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.scratch.path().join(name);
        fs::write(&path, content).map_err(Error::file(&path))?;
        Ok(path)
    }

    fn run(&self, compiler: &Compiler, words: Vec<OsString>) -> Result<Said> {
        compiler.run(words).map_err(|cause| match cause.kind() {
            std::io::ErrorKind::Interrupted => Error::Interrupted,
            _ => ApiError::NoCompiler(compiler.command[0].clone(), cause).into(),
        })
    }

    /// Fails with the first lines of what a compiler said of `path`, unless it succeeded.
    pub(super) fn require(&self, said: &Said, path: &Path) -> Result<()> {
        let lines = Vec::from_iter(said.text.lines().take(12));
        let (path, cause) = (
            path.to_owned(),
            format!("the compiler says:\n{}", lines.join("\n")),
        );
        match said.succeeded {
            true => Ok(()),
            false => Err(FunctionError::Compile { path, cause }.into()),
        }
    }

    /// Runs the compiler on `text`, which includes the headers, and has it write the scratch file `output`.
    pub(super) fn compile(
        &self,
        text: &str,
        flags: &[&str],
        output: &str,
    ) -> Result<(Said, PathBuf)> {
        let source = self.write(if self.is_cpp { "shim.cc" } else { "shim.c" }, text)?;
        let (mut words, output) = (
            self.compile_flags(&self.compiler),
            self.scratch.path().join(output),
        );
        let ours = ["-g2", "-O0", "-w", "-fPIC", "-fno-lto", "-fno-sanitize=all"];
        words.extend(ours.iter().chain(flags).map(OsString::from));
        words.extend([source.into(), "-o".into(), output.clone().into()]);
        Ok((self.run(&self.compiler, words)?, output))
    }

    /// Compiles what `render` makes of the pieces that are not in `dropped`, and adds to that each
    /// one that the compiler objects to. A piece begins with its [`label`].
    pub(super) fn compile_pieces(
        &self,
        render: impl Fn(&BTreeSet<usize>) -> String,
        dropped: &mut BTreeSet<usize>,
        flags: &[&str],
        output: &str,
    ) -> Result<PathBuf> {
        let limit = self.compiler.is_clang().then_some("-ferror-limit=0");
        let flags = Vec::from_iter(flags.iter().copied().chain(limit));
        for attempt in 1.. {
            let (said, path) = self.compile(&render(dropped), &flags, output)?;
            if said.succeeded {
                return Ok(path);
            }
            // A note may point to a piece that is only a candidate for some call.
            let lines = said
                .text
                .lines()
                .filter(|it| !it.contains("note: candidate") && !it.contains("declared here"));
            let marks = lines.flat_map(|line| line.split("@@").skip(1));
            let before = dropped.len();
            dropped.extend(marks.filter_map(|it| it.split_once('@')?.0.parse::<usize>().ok()));
            if dropped.len() == before || attempt == ATTEMPTS {
                self.require(&said, &self.headers[0])?;
            }
        }
        unreachable!("the last attempt returns or fails")
    }

    /// Links all of the library with `files`.
    pub(super) fn link(
        &self,
        compiler: &Compiler,
        files: &[PathBuf],
        output: &Path,
    ) -> Result<Said> {
        let mut words = Vec::from_iter(files.iter().map(OsString::from));
        let (path, folder) = (OsString::from(&self.linked), self.path.with_file_name(""));
        words.extend([
            "-o".into(),
            output.into(),
            "-w".into(),
            "-Wl,--no-demangle".into(),
        ]);
        match self.form {
            Form::Shared => {
                let rpath = OsString::from_iter(["-rpath=".as_ref(), folder.as_os_str()]);
                words.extend(["-Wl,--no-as-needed".into(), path, "-Xlinker".into(), rpath]);
                words.push("-Wl,--disable-new-dtags".into());
            }
            Form::Included => words.push(PRUNED[2].into()),
            _ => words.extend([
                "-Wl,--whole-archive".into(),
                path,
                "-Wl,--no-whole-archive".into(),
            ]),
        }
        words.extend(compiler.flags.iter().map(OsString::from));
        words.extend(self.needs_cpp_runtime.then(|| "-lstdc++".into()));
        words.extend(["-fno-sanitize=all", "-pthread", "-ldl", "-lm"].map(OsString::from));
        self.run(compiler, words)
    }
}

const RENAMED_MAIN: &str = "-Dmain=subject_main";
/// What the tests never call may need other files.
const PRUNED: [&str; 3] = [
    "-ffunction-sections",
    "-fdata-sections",
    "-Wl,--gc-sections",
];

/// The directive that makes messages about the following lines name a piece.
pub(super) fn label(piece: usize) -> String {
    format!("#line 1 \"@@{piece}@\"\n")
}
