//! The `mine` command: reduces recorded runs, and says what that saves.

mod arguments;

use std::io::{self, BufWriter, Write};
use std::num::NonZeroUsize;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Context;
pub use arguments::Arguments;
use pathlode_miner::{MineError, Reduction, Replays};
use pathlode_runner::Update;

use crate::console::{self, Console, counted, printable};

/// Runs the command, and gives its exit status.
pub fn run(arguments: Arguments) -> ExitCode {
    let workers =
        rayon::ThreadPoolBuilder::new().num_threads(arguments.jobs.map_or(0, NonZeroUsize::get));
    let outcome = match workers.build() {
        Ok(pool) => pool.install(|| mine(&arguments)),
        Err(error) => Err(error).context("cannot start the workers; ask for fewer with -j"),
    };
    console::finish(outcome.map(|()| ExitCode::SUCCESS), 1)
}

fn mine(arguments: &Arguments) -> anyhow::Result<()> {
    let console = Console::new(arguments.quiet);
    console::survive_file_limit()?;
    let mut stdout = BufWriter::new(io::stdout());
    if arguments.explain.is_none() {
        // If the pipe is closed already, the folder is still wanted. The rows meet the same error.
        let _ = stdout
            .write_all(arguments.format.header().as_bytes())
            .and_then(|()| stdout.flush());
    }
    let folder = arguments.folder();
    let begin = |folder| arguments.extras().begin(folder);
    // Claiming the folder now finds a file in the way before the long work. Letting go of it again
    // leaves nothing behind if Ctrl-C ends that work.
    drop(folder.as_deref().map(begin).transpose()?);

    let reduction = reduce(arguments, &console)?;
    let explanation = arguments
        .explain
        .as_ref()
        .map(|name| reduction.explain(name))
        .transpose()?;
    reduction
        .warnings()
        .iter()
        .for_each(|warning| console.warn(warning));
    if let Some(folder) = &folder {
        console::interrupt::catch()?;
        let output = begin(folder)?;
        let replays = reduction.write(&output, arguments.extras(), &console::interrupt::flag())?;
        let omissions = match reduction.suite_program().filter(|_| replays.tests > 0) {
            Some(program) if arguments.expect => expect(output.staging(), program, arguments)?,
            None if arguments.expect => {
                vec!["No kept run can be replayed, so --expect has nothing to store".into()]
            }
            _ => Vec::new(),
        };
        output.commit()?;
        summarise(&reduction, &replays, folder, &console);
        omissions
            .iter()
            .for_each(|line| console.note(format_args!("{line}.")));
    }
    if explanation.is_none() {
        reduction.check_form(arguments.format)?;
    }
    match (explanation, folder) {
        (Some(explanation), _) => stdout.write_all(printable(&explanation).as_bytes()),
        (None, folder) => reduction.print(
            arguments.format,
            &folder.unwrap_or_default().canonicalize()?,
            &mut stdout,
        ),
    }
    .and_then(|()| stdout.flush())
    .context("cannot print to stdout")
}

/// Stores the results of the suite in `folder`, and says what it left out.
fn expect(folder: &Path, program: &Path, arguments: &Arguments) -> anyhow::Result<Vec<String>> {
    let update = Update {
        suite: folder,
        program,
        sandbox: true,
        timeout: Update::PATIENCE,
        accepts_status: false,
        workers: arguments.jobs,
        deadline: None,
        interrupt: &console::interrupt::flag(),
    };
    let stored = update
        .run()
        .context("--expect cannot replay the kept tests")?;
    match console::interrupt::requested() {
        true => Err(MineError::Interrupted.into()),
        false => Ok(stored.omissions()),
    }
}

fn reduce(arguments: &Arguments, console: &Console) -> anyhow::Result<Reduction> {
    let bar = console.progress("Reading", 0);
    let progress = |done: usize, total: usize| {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
    };
    Ok(Reduction::new(
        &arguments.traces,
        &arguments.settings()?,
        &progress,
    )?)
}

fn summarise(reduction: &Reduction, replays: &Replays, folder: &Path, console: &Console) {
    reduction
        .summary()
        .lines()
        .iter()
        .for_each(|line| console.note(line));
    for omission in replays.omissions() {
        // A suite that looks complete and is not must be noticed even under --quiet.
        match replays.tests {
            0 => console.note(format_args!("{omission}.")),
            _ => console.warn(omission),
        }
    }
    match replays.corpus_files {
        Some(0) => console.warn("no corpus was written, since the kept runs hold no inputs"),
        Some(files) => console.note(format_args!(
            "{} holds {}.",
            folder.join("corpus").display(),
            counted(files, "input")
        )),
        None => {}
    }
    let list = if replays.tests > 0 {
        "suite.csv"
    } else {
        "kept.txt"
    };
    console.note(format_args!(
        "The kept runs are in {}; {} shows why.",
        folder.join(list).display(),
        folder.join("report.html").display()
    ));
}
