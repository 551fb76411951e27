//! `--format tree`: each task's calls, indented by depth, with loops folded.

use std::io::{self, Write};

use pathlode_tracer::format::{Failure, ListedRun, Task};
use pathlode_tracer::wording::one_line;

use crate::fold::{CallTree, Node, NodeId, TreeBuilder};
use crate::functions::Functions;
use crate::playback::{PlayedRun, Step, View};

/// Deeper lines state their level, so that the output of a deep recursion stays linear.
const INDENTED_LEVELS: usize = 40;

pub(super) struct Tree<W> {
    out: W,
}

impl<W: Write> Tree<W> {
    pub(super) fn new(out: W) -> Self {
        Self { out }
    }

    fn write_tree(&mut self, tree: &CallTree, functions: &Functions) -> io::Result<()> {
        let mut levels = vec![tree.roots().iter()];
        while let Some(siblings) = levels.last_mut() {
            let Some(&id) = siblings.next() else {
                levels.pop();
                continue;
            };
            self.indent(levels.len() - 1)?;
            let (id, times) = repeated_call(tree, id);
            match tree.node(id) {
                Node::Call(function) => {
                    let name = one_line(&functions.entry(function).name);
                    self.out.write_all(name.as_bytes())?;
                }
                Node::Loop(_) => self.out.write_all(b"(loop)")?,
            }
            match times {
                Some(times) => writeln!(self.out, " ×{times}")?,
                None => self.out.write_all(b"\n")?,
            }
            levels.push(tree.children(id).iter());
        }
        Ok(())
    }

    fn indent(&mut self, level: usize) -> io::Result<()> {
        const SPACES: [u8; 2 * INDENTED_LEVELS] = [b' '; _];
        self.out
            .write_all(&SPACES[..2 * level.min(INDENTED_LEVELS)])?;
        if level > INDENTED_LEVELS {
            write!(self.out, "[{level}] ")?;
        }
        Ok(())
    }
}

/// The node that a line shows, and its count. A loop of one call takes just that call's line.
fn repeated_call(tree: &CallTree, id: NodeId) -> (NodeId, Option<u64>) {
    match (tree.node(id), tree.children(id)) {
        (Node::Loop(times), &[only]) if matches!(tree.node(only), Node::Call(_)) => {
            (only, Some(times))
        }
        (Node::Loop(times), _) => (id, Some(times)),
        (Node::Call(_), _) => (id, None),
    }
}

fn heading<T>(run: &PlayedRun<T>) -> String {
    let quoter = shlex::Quoter::new().allow_nul(true);
    let arguments = run.listed.run.arguments.iter();
    let words: Vec<_> = arguments.map(|word| word.to_string_lossy()).collect();
    let command = quoter.join(words.iter().map(AsRef::as_ref));
    let failures = Failure::in_brief(&run.failures);
    let status = run.end.map(|end| format!("{}{failures}", end.status));
    format!(
        "# {}: {} ({})",
        run.listed.name,
        command.unwrap_or_default(),
        status.as_deref().unwrap_or("incomplete")
    )
}

impl<W: Write> View for Tree<W> {
    type TaskState = TreeBuilder;

    fn start_task(&mut self, _: &ListedRun, _: Task) -> io::Result<TreeBuilder> {
        Ok(TreeBuilder::default())
    }

    fn step(&mut self, builder: &mut TreeBuilder, step: Step, _: &Functions) -> io::Result<()> {
        if step.is_entry {
            builder.enter(step.function);
        } else {
            builder.exit();
        }
        Ok(())
    }

    fn end_run(&mut self, run: PlayedRun<TreeBuilder>, functions: &Functions) -> io::Result<()> {
        writeln!(self.out, "{}", one_line(&heading(&run)))?;
        for failure in &run.failures {
            for line in format!("{failure:#}").lines() {
                writeln!(self.out, "## {}", one_line(line))?;
            }
        }
        let several = run.tasks.len() > 1;
        for (Task { pid, tid }, builder) in run.tasks {
            let tree = builder.finish();
            if several && !tree.roots().is_empty() {
                writeln!(self.out, "## process {pid}, thread {tid}")?;
            }
            self.write_tree(&tree, functions)?;
        }
        Ok(())
    }

    fn finish(self, _: &Functions) -> io::Result<()> {
        Ok(())
    }
}
