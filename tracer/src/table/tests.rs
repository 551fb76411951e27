//! Tables as users save them, and the round trip through the writer.

use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::{Table, TableError, TableWriter};

fn read(bytes: &[u8]) -> Result<Vec<(u64, String, String)>, TableError> {
    let mut table = Table::parse(bytes, Path::new("t.csv"), &["name", "def_line"])?;
    let (name, other) = (table.column("name"), table.column("def_line"));
    let mut rows = Vec::new();
    while let Some(row) = table.next_row()? {
        rows.push((row.line(), row.get(name).into(), row.get(other).into()));
    }
    Ok(rows)
}

fn cells(bytes: &[u8]) -> Vec<(String, String)> {
    let rows = read(bytes).unwrap().into_iter();
    rows.map(|(_, first, second)| (first, second)).collect()
}

fn write(rows: &[(String, String)]) -> String {
    let mut bytes = Vec::new();
    let mut table = TableWriter::new(&mut bytes, &["name", "def_line"]).unwrap();
    for (first, second) in rows {
        table.row([first, second]).unwrap();
    }
    drop(table);
    String::from_utf8(bytes).unwrap()
}

#[test]
fn every_way_of_saving_reads_the_same() {
    let clean = "name,def_line\né,\"1,5\"\nb,\n";
    let expected = [("é".into(), "1,5".into()), ("b".into(), String::new())];
    let utf16 = |order: fn(u16) -> [u8; 2]| -> Vec<u8> {
        format!("\u{feff}{clean}")
            .encode_utf16()
            .flat_map(order)
            .collect()
    };
    assert_eq!(cells(&utf16(u16::to_le_bytes)), expected);
    assert_eq!(cells(&utf16(u16::to_be_bytes)), expected);
    for text in [
        clean,
        &format!("\u{feff}{clean}"),
        &clean.replace('\n', "\r\n"),
        &clean.replace('\n', "\r"),
        "```\n| name | def_line |\n|---|--:|\n| é | 1,5 |\n| b | |\n```\n",
        "sep=;\nname;def_line\né;1,5\nb",
        "Def Line\t NAME \n1,5\t é\n\tb\n",
        "My tests, March;;\n\n;name;def_line;\n;é;1,5;\n;;;\n  \n;b;;;;\n",
        "name,def_line\né,\"1,5\"\nname,def_line\nb,\n",
    ] {
        assert_eq!(cells(text.as_bytes()), expected, "{text:?}");
    }
}

#[test]
fn rows_know_their_line() {
    let text = "title\n\nname,def_line\na,1\n\n\nb,\"2\n3\"\nc,4";
    for text in [text, &text.replace('\n', "\r\n")] {
        let lines: Vec<_> = read(text.as_bytes())
            .unwrap()
            .iter()
            .map(|row| row.0)
            .collect();
        assert_eq!(lines, [4, 7, 9]);
    }
}

#[test]
fn errors_name_the_line_and_the_cause() {
    for (bytes, message) in [
        (&b""[..], "t.csv: the file is empty"),
        (b"name;line\na;1\n", "t.csv: there is no column `def_line`"),
        (b"PK\x03\x04\0\0", "t.csv: this is not a text file"),
        (
            b"name,def_line,Name\n",
            "t.csv, line 1: two columns are called `name`",
        ),
        (
            b"name,def_line\n\na,1,2\n",
            "t.csv, line 3: this row has more cells",
        ),
        (
            b"name,def_line\na,1\nb,\"2\nc,3\n",
            "t.csv, line 3: a double quote is never closed",
        ),
        (
            b"name,def_line\na,1\n\xe9,1\n",
            "t.csv, line 3: this is not UTF-8",
        ),
    ] {
        let error = read(bytes).unwrap_err().to_string();
        assert!(error.starts_with(message), "{error}");
    }
}

#[test]
fn formulas_are_written_as_text_and_numbers_as_numbers() {
    let rows = [("=1+1", "-1.5"), ("@a", "-1+2")].map(|(a, b)| (a.into(), b.into()));
    assert_eq!(write(&rows), "name,def_line\n'=1+1,-1.5\n'@a,'-1+2\n");
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn what_is_written_reads_back(
        rows in prop::collection::vec(("[-='\" ,;\n\t1é]{0,5}[a1']", "[-='\"1a]{0,4}"), 0..5)
    ) {
        prop_assert_eq!(cells(write(&rows).as_bytes()), rows);
    }
}
