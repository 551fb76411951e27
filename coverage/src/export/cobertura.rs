//! `--format cobertura`: XML after Cobertura's `coverage-04.dtd`. A folder is a package, and a file
//! a class.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::UNIX_EPOCH;

use pathlode_tracer::format::ListedRun;
use pathlode_tracer::wording::xml_text;

use super::table::{name, root};
use crate::model::{Coverage, FileCoverage, share_of};
use crate::share::{Share, Shares};

pub(super) fn write(
    coverage: &Coverage,
    runs: &[ListedRun],
    out: &mut impl Write,
) -> io::Result<()> {
    let (root, total) = (root(coverage), coverage.shares());
    let mut packages = BTreeMap::<_, Vec<_>>::new();
    for (path, file) in &coverage.files {
        let name = name(path, &root);
        let folder = name.rsplit_once('/').map_or(".", |(folder, _)| folder);
        packages.entry(folder).or_default().push((name, file));
    }
    let times = runs
        .iter()
        .filter_map(|it| it.run.started.duration_since(UNIX_EPOCH).ok());
    let Shares {
        lines, branches, ..
    } = total;
    writeln!(
        out,
        r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE coverage SYSTEM "http://cobertura.sourceforge.net/xml/coverage-04.dtd">
<coverage {} lines-covered="{}" lines-valid="{}" branches-covered="{}" branches-valid="{}" version="pathlode {}" timestamp="{}">
  <sources><source>{}</source></sources>
  <packages>"#,
        rates(total),
        lines.covered,
        lines.all,
        branches.covered,
        branches.all,
        env!("CARGO_PKG_VERSION"),
        times.max().unwrap_or_default().as_secs(),
        xml_text(&root.to_string_lossy()),
    )?;
    for (folder, files) in packages {
        let rates = rates(files.iter().map(|(_, file)| file.shares()).sum());
        writeln!(
            out,
            "    <package name=\"{}\" {rates}>\n      <classes>",
            xml_text(folder)
        )?;
        (files.iter()).try_for_each(|(name, file)| write_class(&xml_text(name), file, out))?;
        writeln!(out, "      </classes>\n    </package>")?;
    }
    writeln!(out, "  </packages>\n</coverage>")
}

fn write_class(name: &str, file: &FileCoverage, out: &mut impl Write) -> io::Result<()> {
    writeln!(
        out,
        r#"        <class name="{name}" filename="{name}" {}>"#,
        rates(file.shares())
    )?;
    writeln!(out, "          <methods>")?;
    for function in &file.functions {
        let (name, line, calls) = (
            xml_text(&function.name),
            function.line,
            function.calls.count,
        );
        let lines = Share::of([calls].into_iter());
        let rates = rates(Shares {
            lines,
            ..Shares::default()
        });
        // Some readers take a method's line in place of the class's, so the two must agree.
        let line = line_element(file, line);
        writeln!(
            out,
            r#"            <method name="{name}" signature="" {rates}><lines>{line}</lines></method>"#
        )?;
    }
    writeln!(out, "          </methods>\n          <lines>")?;
    for &line in file.lines.keys() {
        writeln!(out, "            {}", line_element(file, line))?;
    }
    writeln!(out, "          </lines>\n        </class>")
}

fn line_element(file: &FileCoverage, line: u32) -> String {
    let hits = file.lines.get(&line).map_or(0, |hits| hits.count);
    let branches = match share_of(file.conditions_on(line)) {
        Share { all: 0, .. } => r#"branch="false""#.to_owned(),
        Share { covered, all } => {
            format!(
                r#"branch="true" condition-coverage="{}% ({covered}/{all})""#,
                100 * covered / all
            )
        }
    };
    format!(r#"<line number="{line}" hits="{hits}" {branches}/>"#)
}

fn rates(shares: Shares) -> String {
    let [lines, branches] = [shares.lines, shares.branches].map(|share| match share.all {
        0 => 1.0,
        all => share.covered as f64 / all as f64,
    });
    format!(r#"line-rate="{lines}" branch-rate="{branches}" complexity="0""#)
}
