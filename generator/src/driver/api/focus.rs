//! `--function` through sequences of calls: for C++, and for C that takes what no value can be made for.

use std::collections::HashSet;
use std::path::PathBuf;

use pathlode_binary::{Binary, FunctionId, is_toolchain_file};

use crate::driver::request::{ApiRequest, FunctionRequest};
use crate::error::{ApiError, FunctionError, RequestError};
use crate::goals::TargetKind;
use crate::goals::cover::Targets;
use crate::model::Model;
use crate::subjects::api::is_cpp_file;
use crate::{Error, Result};

/// Whether a pattern names the function, with or without its outer namespaces.
pub(super) fn is_named(patterns: &[String], name: &str) -> bool {
    let plain = name
        .replace("(anonymous namespace)::", "")
        .replace("operator()", "operator\0");
    let plain = plain
        .split(['(', '['])
        .next()
        .unwrap_or_default()
        .replace('\0', "()");
    let mut depth = 0;
    let bare = String::from_iter(plain.chars().filter(|&it| {
        depth += i32::from(it == '<') - i32::from(it == '>');
        depth == 0 && it != '>'
    }));
    let bare = bare.rsplit(' ').next().unwrap_or_default();
    let mut ends = [&*plain, bare].into_iter().flat_map(|it| {
        [it].into_iter()
            .chain(it.match_indices("::").map(|at| &it[at.0 + 2..]))
    });
    ends.any(|end| {
        patterns
            .iter()
            .any(|it| it == end || glob::Pattern::new(it).is_ok_and(|it| it.matches(end)))
    })
}

/// The request to make in place of one for functions. `failed` is what came of that, if it was tried.
pub(in crate::driver) fn instead_of_functions(
    wanted: &FunctionRequest,
    failed: Option<&Error>,
) -> Result<Option<ApiRequest>> {
    let is_specified = !wanted.inputs.arguments.is_empty() || !wanted.inputs.stubs.is_empty();
    let is_source =
        is_cpp_file(&wanted.source) || wanted.source.extension().is_some_and(|it| it == "c");
    let applies = match failed {
        None if is_cpp_file(&wanted.source) && is_specified => {
            return Err(ApiError::Specified.into());
        }
        None => is_cpp_file(&wanted.source),
        // Sequences have no stubs, and do not make two builds agree in their types.
        Some(Error::Function(FunctionError::Refused { way_out, .. }))
            if way_out.contains("--stub") || way_out.contains("--against") =>
        {
            false
        }
        Some(
            Error::Function(FunctionError::Refused { .. })
            | Error::Request(RequestError::AllRefused(_) | RequestError::NeedsSequences),
        ) => !is_specified,
        Some(Error::Function(FunctionError::Missing { pattern, .. })) => {
            !is_specified && pattern.contains("::")
        }
        Some(_) => false,
    };
    let headers = match (applies, is_source) {
        (false, _) => Vec::new(),
        (true, true) => vec![wanted.source.clone()],
        (true, false) => Binary::open(&wanted.source)
            .map(|it| headers_of(&it, &wanted.patterns))
            .unwrap_or_default(),
    };
    Ok((!headers.is_empty()).then(|| ApiRequest {
        library: wanted.source.clone(),
        headers,
        focus: wanted.patterns.clone(),
        callees: wanted.callees,
        framework: wanted.framework,
        rules: wanted.rules.clone(),
        mined: None,
        seeds: Vec::new(),
    }))
}

/// For each function of a library that is named, the first of its headers that seems to declare it.
fn headers_of(binary: &Binary, patterns: &[String]) -> Vec<PathBuf> {
    let is_header = |it: &&PathBuf| {
        it.extension()
            .is_some_and(|it| it.as_encoded_bytes().starts_with(b"h"))
            && !is_toolchain_file(&it.to_string_lossy())
    };
    let texts = binary.files().iter().filter(is_header).filter_map(|it| {
        Some((
            it,
            String::from_utf8_lossy(&std::fs::read(it).ok()?).into_owned(),
        ))
    });
    let (texts, mut headers) = (Vec::from_iter(texts), Vec::new());
    for function in binary
        .functions()
        .iter()
        .filter(|it| binary.elf().is_library() && is_named(patterns, &it.name))
    {
        let names = Vec::from_iter(
            function
                .name
                .split('(')
                .next()
                .unwrap_or_default()
                .rsplit("::")
                .take(2),
        );
        let declares = |text: &str| {
            let words = HashSet::<&str>::from_iter(
                text.split(|it: char| !it.is_alphanumeric() && it != '_'),
            );
            names.iter().all(|it| words.contains(it))
        };
        headers.extend(
            texts
                .iter()
                .find(|it| declares(&it.1))
                .map(|it| it.0.clone())
                .filter(|it| !headers.contains(it)),
        );
    }
    headers
}

/// The functions that `roots` call, directly or not, and themselves.
fn with_callees(model: &Model, roots: &HashSet<FunctionId>) -> HashSet<FunctionId> {
    let (mut all, mut pending) = (HashSet::new(), Vec::from_iter(roots.iter().copied()));
    while let Some(function) = pending.pop() {
        if all.insert(function) {
            pending.extend(
                model
                    .blocks_of(function)
                    .flat_map(|it| &model.block(it).calls),
            );
        }
    }
    all
}

/// Leaves only the targets in the functions that are named, if any are.
pub(super) fn narrow(wanted: &ApiRequest, parts: &mut [Targets]) -> Result<()> {
    let names = || {
        parts.iter().flat_map(|it| {
            it.model
                .functions()
                .iter()
                .map(|&id| it.model.function_name(id))
        })
    };
    if let Some(pattern) = wanted
        .focus
        .iter()
        .find(|it| !names().any(|name| is_named(std::slice::from_ref(it), name)))
    {
        let own = names()
            .filter(|it| !it.contains("std::"))
            .filter_map(|it| it.split('(').next());
        let (path, others) = (
            wanted.library.clone(),
            Vec::from_iter(own.take(5)).join(", "),
        );
        return Err(FunctionError::Missing {
            path,
            pattern: pattern.clone(),
            others,
        }
        .into());
    }
    for targets in parts.iter_mut().filter(|_| !wanted.focus.is_empty()) {
        let model = targets.model.clone();
        let roots = HashSet::from_iter(
            model
                .functions()
                .iter()
                .copied()
                .filter(|&it| is_named(&wanted.focus, model.function_name(it))),
        );
        let reached = with_callees(&model, &roots);
        let counted = if wanted.callees { &reached } else { &roots };
        let chosen = targets
            .list()
            .into_iter()
            .filter(|it| it.function.is_some_and(|it| counted.contains(&it)));
        targets.chosen = Some(chosen.collect());
        targets
            .guides
            .retain(|&it| counted.contains(&model.branch_of(it).function));
    }
    Ok(())
}

/// Gives `targets` its differences: with a focus, those in all that the named functions call.
pub(super) fn keep_differences(wanted: &ApiRequest, targets: &mut Targets) {
    let (model, mut differences) = (targets.model.clone(), targets.differences());
    if !wanted.focus.is_empty() {
        let functions = model.functions().iter().copied();
        let roots = functions.filter(|&it| is_named(&wanted.focus, model.function_name(it)));
        let reached = with_callees(&model, &roots.collect());
        differences.retain(|it| it.function.is_none_or(|it| reached.contains(&it)));
    }
    if let Some(chosen) = &mut targets.chosen {
        chosen.retain(|it| it.kind != TargetKind::Difference);
        chosen.extend(differences);
    }
}
