//! Writes man pages and shell completions from the commands' own definitions.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::{Args, Command, CommandFactory};
use clap_complete::{Generator, Shell};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

use crate::console::Usage;

const COMPLETION_FOLDERS: [(Shell, &str); 3] = [
    (Shell::Bash, "bash-completion/completions"),
    (Shell::Zsh, "zsh/site-functions"),
    (Shell::Fish, "fish/vendor_completions.d"),
];

/// Write man pages, and completions for bash, zsh and fish
#[derive(Args)]
pub(super) struct Arguments {
    /// Where to put them, such as ~/.local/share
    #[arg(value_name = "DIR")]
    folder: PathBuf,

    /// Only for these commands
    #[arg(value_name = "COMMAND")]
    commands: Vec<String>,
}

pub(super) fn write(arguments: &Arguments) -> anyhow::Result<()> {
    let commands = installed_commands();
    let names: Vec<_> = commands.iter().map(|command| command.get_name()).collect();
    let chosen = &arguments.commands;
    if let Some(unknown) = chosen.iter().find(|name| !names.contains(&name.as_str())) {
        let known = names.join(", ");
        anyhow::bail!(Usage(format!(
            "there is no command `{unknown}`: choose from {known}"
        )));
    }
    for (mut command, &name) in commands.iter().cloned().zip(&names) {
        if !chosen.is_empty() && !chosen.iter().any(|other| other == name) {
            continue;
        }
        let page = arguments.folder.join(format!("man/man1/{name}.1"));
        save(&page, &man_page(&command, &names)?)?;
        if let Some(mutate) = command.find_subcommand("mutate") {
            let mutate = mutate
                .clone()
                .display_name("pathlode-mutate")
                .bin_name("pathlode mutate");
            save(
                &page.with_file_name("pathlode-mutate.1"),
                &man_page(&mutate, &names)?,
            )?;
        }
        for (shell, folder) in COMPLETION_FOLDERS {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut command, name, &mut script);
            save(
                &arguments.folder.join(folder).join(shell.file_name(name)),
                &script,
            )?;
        }
    }
    Ok(())
}

/// `pathlode`, and each of its subcommands that is also a program of its own.
fn installed_commands() -> Vec<Command> {
    let toolkit = super::Arguments::command();
    let standalone = toolkit
        .get_subcommands()
        .filter(|command| !matches!(command.get_name(), "extras" | "mutate"));
    std::iter::once(&toolkit)
        .chain(standalone)
        .cloned()
        .collect()
}

fn save(path: &Path, content: &[u8]) -> anyhow::Result<()> {
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    let written = folder.and_then(|()| fs::write(path, content));
    written.with_context(|| format!("cannot write {}", path.display()))
}

fn man_page(command: &Command, all_names: &[&str]) -> io::Result<Vec<u8>> {
    let source = concat!("Pathlode ", env!("CARGO_PKG_VERSION"));
    let man = Man::new(command.clone()).source(source);
    let mut page = Vec::new();
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_description_section(&mut page)?;
    man.render_options_section(&mut page)?;
    closing_sections(command, all_names).to_writer(&mut page)?;
    Ok(page)
}

/// clap_mangen would refill the examples' lines, and refer to a page for each subcommand.
fn closing_sections(command: &Command, all_names: &[&str]) -> Roff {
    let mut roff = Roff::new();
    if command.has_subcommands() {
        roff.control("SH", ["COMMANDS"]);
    }
    for subcommand in command.get_subcommands() {
        let about = subcommand.get_about().map(ToString::to_string);
        roff.control("TP", []).text([bold(subcommand.get_name())]);
        roff.text([roman(about.unwrap_or_default())]);
    }
    let closing = command.get_after_long_help().or(command.get_after_help());
    for line in closing.map(ToString::to_string).unwrap_or_default().lines() {
        match line.strip_suffix(':').filter(|_| !line.starts_with(' ')) {
            Some(heading) => roff
                .control("SH", [heading.to_uppercase().as_str()])
                .control("nf", []),
            None => roff.text([roman(line.strip_prefix("  ").unwrap_or(line))]),
        };
    }
    let others = all_names.iter().filter(|&&name| name != command.get_name());
    let others: Vec<_> = others.map(|name| format!("{name}(1)")).collect();
    roff.control("SH", ["SEE ALSO"])
        .text([roman(others.join(", "))]);
    roff
}
