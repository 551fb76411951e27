//! Round trips, and traces that are cut off or damaged.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use pathlode_binary::address::FileAddress;
use rand::{Rng, RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::*;

const TASK: Task = Task { pid: 7, tid: 8 };
const END: End = End {
    status: Status::Signalled(11),
    duration: Duration::from_millis(3),
    crash_address: Some(FileAddress(0x1234)),
};
const EVENTS: [(Event, Option<u64>); 6] = [
    (Event::Enter(0), Some(5)),
    (Event::Enter(3), Some(65_540)),
    (Event::Exit, Some(65_539)),
    (Event::Enter(1), Some(1 << 40)),
    (Event::Exit, Some((1 << 40) + 65_534)),
    (Event::Exit, Some((1 << 40) + 65_534)),
];

fn table(functions: u32) -> Table {
    let branch = |address, function, line| BranchEntry {
        address: FileAddress(address),
        function,
        file: 0,
        line,
        kind: BranchKind::Conditional,
        outcomes: 2,
    };
    let function = |index| FunctionEntry {
        name: format!("f{index}"),
        address: FileAddress(0x1000 + u64::from(index)),
        file: 0,
        line: index,
    };
    Table {
        files: vec!["/src/a.c".into()],
        functions: (0..functions).map(function).collect(),
        branches: vec![branch(0x2000, 1, 9), branch(0x1000, 0, 2)],
        lines: [9, 2].map(|line| LineEntry { file: 0, line }).into(),
    }
}

fn run() -> Run {
    let not_utf8 = OsString::from_vec(b"/bin/caf\xe9".to_vec());
    Run {
        started: UNIX_EPOCH + Duration::from_secs(1_700_000_000),
        has_times: true,
        has_inputs: true,
        ..Run::new("sample", not_utf8)
    }
}

fn input() -> Input {
    Input {
        kind: InputKind::File,
        path: "/data/x".into(),
        mode: 0o640,
        modified: UNIX_EPOCH - Duration::from_millis(1500),
        bytes: b"hello ".repeat(40),
    }
}

fn counts() -> Counts {
    Counts {
        outcomes: vec![(0, 1), (7, u64::MAX)],
        lines: vec![(3, 2)],
    }
}

fn write_events(writer: &mut TraceWriter<Vec<u8>>, events: &[(Event, Option<u64>)]) {
    let mut buffer = EventBuffer::new(TASK, events[0].1.is_some());
    for &(event, time) in events {
        match event {
            Event::Enter(function) => buffer.enter(function, time.unwrap_or(0)),
            Event::Exit => buffer.exit(time.unwrap_or(0)),
        }
    }
    writer.events(&mut buffer).unwrap();
}

fn writer_with(functions: &[u32]) -> TraceWriter<Vec<u8>> {
    let mut writer = TraceWriter::new(Vec::new(), &run()).unwrap();
    for &count in functions {
        let encoded = EncodedTable::new(table(count)).unwrap();
        writer
            .module(Path::new("/bin/a"), &[1, 2], &encoded)
            .unwrap();
    }
    writer
}

fn sample() -> Vec<u8> {
    let mut writer = writer_with(&[2, 2]);
    writer.input(&input()).unwrap();
    write_events(&mut writer, &EVENTS[..2]);
    write_events(&mut writer, &EVENTS[2..]);
    writer.counts(&counts()).unwrap();
    writer.note(&Note::Warning("careful".into())).unwrap();
    writer.end(&END).unwrap();
    writer.into_inner()
}

/// Every record, and the fault that ended the reading.
fn read(bytes: &[u8]) -> (Vec<Record>, Option<Fault>) {
    let options = ReadOptions {
        inputs: true,
        ..ReadOptions::default()
    };
    let mut records = Vec::new();
    let fault = TraceReader::new(bytes, Path::new("t"), &options)
        .and_then(|mut reader| reader.try_for_each(|record| record.map(|r| records.push(r))));
    (records, fault.err().map(|error| error.fault))
}

fn events(records: &[Record]) -> Vec<(Event, Option<u64>)> {
    let stretches = records.iter().filter_map(|record| match record {
        Record::Events(events) => Some(events.timed()),
        _ => None,
    });
    stretches.flatten().collect()
}

fn assert_balanced(records: &[Record]) {
    let events = events(records);
    let exits = events.iter().filter(|(event, _)| *event == Event::Exit);
    assert_eq!(2 * exits.count(), events.len());
}

fn assert_is_the_sample(bytes: &[u8]) {
    let reader = TraceReader::new(bytes, Path::new("t"), &ReadOptions::default()).unwrap();
    assert_eq!(*reader.run(), run());
    let (records, fault) = read(bytes);
    assert!(fault.is_none(), "{fault:?}");
    assert_eq!(events(&records), EVENTS);
    let [
        _,
        Record::Module(module),
        Record::Input(stored),
        _,
        _,
        Record::Counts(counted),
        Record::Note(note),
        Record::End(end),
    ] = &records[..]
    else {
        panic!("{records:?}");
    };
    assert_eq!(*module.table, table(2));
    assert_eq!((module.first.functions, module.first.outcomes), (2, 4));
    assert_eq!((stored, counted, end), (&input(), &counts(), &END));
    assert_eq!(*note, Note::Warning("careful".into()));
}

#[test]
fn what_is_written_is_read_back() {
    assert_is_the_sample(&sample());
}

#[test]
fn function_numbers_past_sixteen_bits_survive() {
    let mut writer = writer_with(&[70_000]);
    let calls =
        [65_533, 65_534, 65_535, 69_999].map(|f| [(Event::Enter(f), None), (Event::Exit, None)]);
    write_events(&mut writer, calls.as_flattened());
    assert_eq!(events(&read(&writer.into_inner()).0), calls.as_flattened());
}

#[test]
fn a_trace_cut_anywhere_is_balanced_and_says_it_is_incomplete() {
    let whole = sample();
    for length in 0..whole.len() {
        let (records, fault) = read(&whole[..length]);
        assert!(
            matches!(fault, Some(Fault::Incomplete)),
            "{length}: {fault:?}"
        );
        assert_balanced(&records);
    }
}

#[test]
fn any_flipped_bit_is_noticed_even_in_a_skipped_chunk() {
    let whole = sample();
    for bit in 0..whole.len() * 8 {
        let mut bytes = whole.clone();
        bytes[bit / 8] ^= 1 << (bit % 8);
        let intact = TraceReader::new(&bytes[..], Path::new("t"), &ReadOptions::default())
            .is_ok_and(|mut records| records.all(|record| record.is_ok()));
        assert!(!intact, "bit {bit}");
    }
}

#[test]
fn a_newer_version_is_refused_by_number() {
    let mut bytes = sample();
    bytes[12] = 9;
    assert!(read(&bytes).1.unwrap().to_string().contains("version 9"));
}

#[test]
fn unknown_chunks_are_skipped() {
    let mut chunks = chunk::ChunkWriter::new(Vec::new()).unwrap();
    chunks.store(200, &[b"from a later release"]).unwrap();
    assert_is_the_sample(&[&sample()[..], &chunks.into_inner()[16..]].concat());
}

#[test]
fn events_that_make_no_sense_are_damage() {
    for event in [Event::Exit, Event::Enter(2)] {
        let mut writer = writer_with(&[2]);
        write_events(&mut writer, &[(event, None)]);
        let (records, fault) = read(&writer.into_inner());
        assert!(matches!(fault, Some(Fault::Damaged { .. })));
        assert_eq!(events(&records), []);
    }
}

#[test]
fn repeats_are_numbered_around_names_that_are_taken() {
    let mut names = ["gzip", "gzip", "gzip-2", "gzip"].map(String::from);
    number_repeats(&mut names);
    assert_eq!(names, ["gzip", "gzip-3", "gzip-2", "gzip-4"]);
}

#[test]
fn a_named_run_replaces_only_its_own_earlier_traces() {
    let folder = tempfile::tempdir().unwrap();
    let record = |name: &str| {
        let (mut writer, path) = TraceWriter::create(folder.path(), &Run::new(name, "/p")).unwrap();
        writer.end(&END).unwrap();
        path
    };
    record("../a b");
    let other = record("../a_b");
    let earlier = EarlierRuns::scan(folder.path()).unwrap();
    assert!(earlier.complete("../a b").is_some() && earlier.complete("a").is_none());
    let replacement = record("../a b");
    earlier.remove_others("../a b", &replacement).unwrap();
    let listing = list_runs(&trace_files(folder.path()).unwrap());
    let paths: Vec<_> = listing.runs.into_iter().map(|listed| listed.path).collect();
    assert_eq!(paths, [replacement, other]);
}

#[test]
fn a_trace_of_version_1_is_read() {
    assert_is_the_sample(include_bytes!("../../samples/version-1.trace"));
}

/// The kind and unpacked payload of each chunk.
fn chunks_of(bytes: &[u8]) -> Vec<(u8, Vec<u8>)> {
    let mut reader = chunk::ChunkReader::new(bytes).unwrap();
    let next = || {
        let header = reader.header().unwrap()?;
        Some((header.kind, reader.payload(&header, usize::MAX).unwrap()))
    };
    std::iter::from_fn(next).collect()
}

fn mutate(bytes: &mut Vec<u8>, random: &mut impl Rng) {
    for _ in 0..random.random_range(1..4) {
        let at = random.random_range(0..=bytes.len());
        let end = bytes.len().min(at + random.random_range(0..3));
        let huge_number = [vec![0xff; random.random_range(1..10)], vec![1]].concat();
        match random.random_range(0..8) {
            0 => bytes.truncate(at),
            1 | 2 => drop(bytes.splice(at..end, huge_number)),
            _ => drop(bytes.splice(
                at..end,
                [random.random::<u8>() >> random.random_range(0..8)],
            )),
        }
    }
}

/// Changes a module's table beneath its compression, or its stated size.
fn mutate_table(payload: &mut Vec<u8>, random: &mut impl Rng) {
    let (mut head, packed) = postcard::take_from_bytes::<module::ModuleHead>(payload).unwrap();
    let mut table = zstd::decode_all(packed).unwrap();
    mutate(&mut table, random);
    head.unpacked_size = if random.random_bool(0.9) {
        table.len()
    } else {
        usize::MAX >> random.random_range(0..64)
    };
    *payload = [
        postcard::to_stdvec(&head).unwrap(),
        zstd::bulk::compress(&table, 1).unwrap(),
    ]
    .concat();
}

/// The checksums are made to fit, so that the damage reaches the decoders behind them. An absurd
/// length that was believed would abort the test when it is allocated.
#[test]
fn fuzzed_chunks_give_sound_records_or_an_error() {
    let original = chunks_of(&sample());
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut outcomes = [0; 2];
    for _ in 0..20_000 {
        let mut chunks = original.clone();
        let [index, other] = [(); 2].map(|()| random.random_range(0..chunks.len()));
        match random.random_range(0..10) {
            0 => chunks.swap(index, other),
            1 => chunks[index] = original[other].clone(),
            2 => chunks[index].0 = random.random_range(0..9),
            3..6 if chunks[index].0 == chunk::kind::MODULE => {
                mutate_table(&mut chunks[index].1, &mut random)
            }
            _ => mutate(&mut chunks[index].1, &mut random),
        }
        let mut writer = chunk::ChunkWriter::new(Vec::new()).unwrap();
        chunks
            .iter()
            .for_each(|(kind, payload)| writer.store(*kind, &[payload]).unwrap());
        let (records, fault) = read(&writer.into_inner());
        assert_balanced(&records);
        assert_eq!(
            fault.is_none(),
            matches!(records.last(), Some(Record::End(_)))
        );
        outcomes[usize::from(fault.is_some())] += 1;
    }
    assert!(outcomes.iter().all(|&count| count > 1000), "{outcomes:?}");
}

#[test]
fn stated_sizes_are_not_allocated_before_the_data_arrives() {
    let mut header = vec![chunk::kind::INPUT, 1];
    let packed = zstd::bulk::compress(b"tiny", 1).unwrap();
    for field in [packed.len() as u32, 1 << 30, crc32fast::hash(&packed)] {
        header.extend(field.to_le_bytes());
    }
    header.extend(crc32fast::hash(&header).to_le_bytes());
    let fault = read(&[sample(), header, packed.clone()].concat()).1;
    assert!(matches!(fault, Some(Fault::Damaged { .. })));
    assert_eq!(chunk::decompress(&packed, usize::MAX / 2), None);
}
