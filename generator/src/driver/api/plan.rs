//! What is to be searched: the library, the calls that its headers offer, and its targets.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pathlode_binary::{Binary, FunctionId};
use pathlode_coverage::view::Place;
use pathlode_tracer::wording::listed;

use super::{focus, mined, some_of};
use crate::driver::fingerprint::digest;
use crate::driver::program::seed_files;
use crate::driver::request::{ApiRequest, Context, Event};
use crate::emit::summary::Generated;
use crate::error::{ApiError, RequestError};
use crate::goals::Row;
use crate::goals::cover::{Cover, Targets};
use crate::goals::data_flow::Scope;
use crate::goals::entries::Entries;
use crate::model::{Builds, Model};
use crate::subjects::api::interface::Api;
use crate::subjects::api::interface::rules::{RULES_FILE, SKIPPED};
use crate::subjects::api::{Header, Host, Knowledge, Library, OlderLibrary};
use crate::subjects::bytes::Dictionary;
use crate::subjects::compiler::Compiler;
use crate::{Error, Result};

pub(super) struct Plan {
    pub library: Library,
    pub host: Arc<Host>,
    pub older: Option<OlderLibrary>,
    pub knowledge: Knowledge,
    /// Those of the library, and then those of the host if that has code of a shared library's headers.
    pub parts: Vec<Targets>,
    /// What is no target, since a mined run covers it.
    pub spared: Vec<Row>,
    /// Tells one subject from another.
    pub build: String,
}

impl Plan {
    pub(super) fn new(context: Context, wanted: &ApiRequest) -> Result<Self> {
        let request = context.request;
        if !matches!(
            request.cover,
            Cover::Branches | Cover::Mutants | Cover::Mcdc
        ) {
            return Err(ApiError::Criterion.into());
        }
        (context.observer)(Event::Interruptible);
        let mut library = Library::open(
            &wanted.library,
            &wanted.headers,
            Compiler::new(request.settings.interrupt.clone())?,
        )?;
        let header = Header::read(&mut library)?;
        header.check(&library)?;
        let mut api = Api::of(&header, library.is_cpp);
        let learnt =
            Some(request.output.join(RULES_FILE)).filter(|it| request.resume && it.is_file());
        if let Some(path) = wanted.rules.as_ref().or(learnt.as_ref()) {
            api.read_rules(path)?;
        }
        let host = Host::build(&library, &mut api)?;
        context.check_interrupt()?;

        let older = request
            .against
            .as_ref()
            .map(|it| older(context, it, wanted, (&library, &api)));
        let (older, mut parts) = (older.transpose()?, Vec::new());
        let of_library = host.library.iter().map(|it| {
            (
                it,
                Vec::from_iter((0..it.functions().len() as u32).map(FunctionId)),
            )
        });
        for (binary, functions) in of_library.chain([(&host.program, host.own_functions.clone())]) {
            let is_first = parts.is_empty();
            parts.extend(targets(
                context,
                (binary, &functions),
                is_first,
                older.as_ref(),
            )?);
        }
        let dictionary = Dictionary::new(std::slice::from_ref(&parts[0].model));
        let mut knowledge =
            Knowledge::new(api, dictionary, |name| focus::is_named(&wanted.focus, name));
        if !knowledge
            .callable()
            .iter()
            .any(|&it| knowledge.api().operations[it].is_declared)
        {
            let cause = uncalled(&knowledge)
                .first()
                .map(|it| format!(". Of {}: {}", it.0, it.1))
                .unwrap_or_default();
            return Err(ApiError::NothingCallable(
                wanted.library.clone(),
                wanted.headers[0].clone(),
                cause,
            )
            .into());
        }
        focus::narrow(wanted, &mut parts)?;
        if older.is_some() {
            context.take_any_difference(&mut parts[..1]);
            focus::keep_differences(wanted, &mut parts[0]);
        }
        let spared = match &wanted.mined {
            Some(runs) => mined::spare(context, runs, &library, &mut parts, &mut knowledge)?,
            None => Vec::new(),
        };
        for path in wanted
            .seeds
            .iter()
            .map(|it| seed_files(it))
            .collect::<Result<Vec<_>>>()?
            .concat()
        {
            knowledge.add_sample(
                &std::fs::read(&path).map_err(RequestError::file("read the seed", &path))?,
            );
        }
        request.select(&mut Vec::from_iter(&mut parts))?;
        let files = [&library.path]
            .into_iter()
            .chain(&library.headers)
            .map(|it| std::fs::read(it).map(digest).map_err(Error::file(it)));
        let build = format!(
            "{} {} {:?}",
            digest(files.collect::<Result<String>>()?),
            wanted.focus.join(","),
            request.cover
        );
        Ok(Self {
            library,
            host: Arc::new(host),
            older,
            knowledge,
            parts,
            spared,
            build,
        })
    }
}

/// The library at `path` behind the calls of `api`. A source file that is its own header is so there too.
fn older(
    context: Context,
    path: &Path,
    wanted: &ApiRequest,
    (new, api): (&Library, &Api),
) -> Result<OlderLibrary> {
    let own = |it: &PathBuf| {
        if *it == wanted.library {
            path.to_owned()
        } else {
            it.clone()
        }
    };
    let compiler = Compiler::new(context.request.settings.interrupt.clone())?;
    let library = Library::open(
        path,
        &Vec::from_iter(wanted.headers.iter().map(own)),
        compiler,
    )?;
    let older = OlderLibrary::new(library, api, new)?;
    let lacking = (api.operations.iter().zip(&older.offers)).filter(|it| it.0.is_usable() && !it.1);
    let lacking = Vec::from_iter(lacking.map(|it| &it.0.name));
    if !lacking.is_empty() {
        let (path, names) = (path.display(), listed(&lacking, 5));
        context.warn(format!(
            "not compared, since {path} lacks it or gives it other types: {names}"
        ));
    }
    Ok(older)
}

/// None for a further binary that has no targets. Its mutants are left to the first.
fn targets(
    context: Context,
    (binary, functions): (&Arc<Binary>, &[FunctionId]),
    is_first: bool,
    older: Option<&OlderLibrary>,
) -> Result<Option<Targets>> {
    let cover = context.request.cover;
    if !is_first && (functions.is_empty() || matches!(cover, Cover::Mutants)) {
        return Ok(None);
    }
    let mut model = Model::new(binary.clone(), context.own_code(binary), functions)
        .with_mutants(context.mutants(binary)?);
    if let Some(OlderLibrary { host, .. }) = older.filter(|_| is_first) {
        let old = Arc::new(match &host.library {
            Some(library) => Model::whole(library.clone(), Arc::default()),
            None => Model::new(host.program.clone(), Arc::default(), &host.own_functions),
        });
        let builds = Builds::new(old.binary().clone(), binary.clone());
        model = model.against(old, builds);
    }
    let mut targets = Targets::new(Arc::new(model), Scope::Program, cover)?;
    targets.is_compared = older.is_some();
    if matches!(cover, Cover::Branches) && !targets.has_only_differences() {
        let mut ids = HashSet::new();
        let entries = Entries::list(&targets.model).filter(|it| ids.insert(it.id.clone()));
        targets.chosen = Some(targets.list().into_iter().chain(entries).collect());
    }
    Ok(Some(targets).filter(|it| is_first || !it.list().is_empty()))
}

/// The header's functions that no test can call, each with the reason.
fn uncalled(knowledge: &Knowledge) -> Vec<(String, String)> {
    let api = knowledge.api();
    let operations = api
        .operations
        .iter()
        .enumerate()
        .filter(|it| it.1.is_declared && !knowledge.callable().contains(&it.0));
    let reasons = operations.map(|(_, it)| {
        let wanted = it
            .parameters
            .iter()
            .filter_map(|it| it.wanted())
            .map(|it| &*api.kinds[it.kind].spelling);
        let missing = || {
            format!(
                "no call makes all that it takes: {}",
                Vec::from_iter(wanted).join(", ")
            )
        };
        (it.name.clone(), it.obstacle.clone().unwrap_or_else(missing))
    });
    api.refused.iter().cloned().chain(reasons).collect()
}

pub(super) fn tell_of_uncalled(
    knowledge: &Knowledge,
    wanted: &ApiRequest,
    generated: &mut Generated,
) {
    let mut all = uncalled(knowledge);
    all.retain(|it| it.1 != SKIPPED);
    all.retain(|it| {
        wanted.focus.is_empty()
            || focus::is_named(&wanted.focus, it.0.split('#').next().unwrap_or_default())
    });
    generated.summary.refused = all.iter().map(|it| it.0.clone()).collect();
    generated
        .notes
        .extend((!all.is_empty()).then(|| some_of(&generated.summary.refused, "cannot be called")));
    let place = |(function, why)| {
        (
            Place {
                function,
                ..Place::default()
            },
            why,
        )
    };
    generated
        .exhibits
        .untested
        .extend(all.into_iter().map(place));
}
