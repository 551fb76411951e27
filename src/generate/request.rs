//! Turns the command line into a request to the generator.

use std::num::{NonZeroU64, NonZeroUsize};

use anyhow::{Context, Result, bail};
use pathlode_generator::driver::{
    self, ApiRequest, Execution, FlowCriterion, Framework, Method, Origin, ProgramRequest, Request,
    Settings, SubjectRequest, Varied,
};

use pathlode_miner::Mined;

use super::arguments::{Arguments, Cover, StrategyChoice};
use super::flow::{FlowArguments, SearcherChoice};
use super::mined;
use crate::console::{Console, Usage, interrupt};

const DEFAULT_ITERATIONS: u64 = 250;
const DU_PATHS: u32 = 64;

impl Arguments {
    pub(super) fn request(&self, console: &Console) -> Result<Request> {
        let cover = match (self.flow_criterion()?, self.cover) {
            (Some(criterion), _) => driver::Cover::DataFlow(criterion),
            (_, Cover::Paths) => driver::Cover::Paths(self.function.bounds()),
            (_, Cover::Mutants) => driver::Cover::Mutants,
            (_, Cover::EdgePairs) => driver::Cover::EdgePairs,
            (_, Cover::Mcdc) => driver::Cover::Mcdc,
            _ => driver::Cover::Branches,
        };
        if self.mutants.is_some() && self.cover != Cover::Mutants {
            bail!(Usage("--mutants goes with --cover mutants".into()));
        }
        if self.against.is_some() && self.cover != Cover::Branches {
            bail!(Usage(
                "--against has targets of its own: leave --cover out".into()
            ));
        }
        if self.fail_on_difference && self.against.is_none() {
            bail!(Usage(
                "--fail-on-difference goes with --against or --merge".into()
            ));
        }
        let cores = || std::thread::available_parallelism().ok();
        let by_default = self.max_time.is_none().then_some(DEFAULT_ITERATIONS);
        Ok(Request {
            subject: match self.function.functions.is_empty() {
                _ if !self.library.headers.is_empty() => self.api_request()?,
                true => SubjectRequest::Program(self.program_request(console)?),
                false => self.function_request(console)?,
            },
            output: self.output.clone(),
            resume: self.resume,
            cover,
            mutants: self.mutants.clone(),
            against: self.against.clone(),
            scope: self.code.scope()?,
            targets: self.targets.clone(),
            shard: self.shard,
            method: self.method(),
            settings: Settings {
                seed: self.seed,
                max_iterations: self.max_iter.map(NonZeroU64::get).or(by_default),
                max_time: self.max_time,
                population: self.population.map(|population| population as usize),
                interrupt: interrupt::flag(),
            },
            execution: Execution {
                sandboxed: !self.no_sandbox,
                jobs: self.jobs.or_else(cores).map_or(1, NonZeroUsize::get),
            },
        })
    }

    fn method(&self) -> Method {
        match self.strategy {
            _ if self.function.no_search => Method::ProofsOnly,
            StrategyChoice::Auto if self.function.no_solver => Method::AutoWithoutSolver,
            StrategyChoice::Auto => Method::Auto,
            StrategyChoice::Ga => Method::Ga,
            StrategyChoice::Linear => Method::Linear,
            StrategyChoice::Random => Method::Random,
            StrategyChoice::Symbolic => Method::Symbolic,
        }
    }

    fn function_request(&self, console: &Console) -> Result<SubjectRequest> {
        if !self.list && self.function.no_solver && self.strategy == StrategyChoice::Symbolic {
            bail!("--strategy symbolic needs the solver: leave out --no-solver");
        }
        let has_paths = self.cover == Cover::Paths || self.targets.is_some();
        if !self.list && !has_paths && self.function.tunes_the_ga() {
            console.warn("--groups and the other options of the GA for paths apply only with --cover paths or --targets");
        }
        let source = self.source.clone();
        let source = source.context("name the file that holds the function")?;
        Ok(SubjectRequest::Functions(self.function.request(
            source,
            self.flow.order(),
            &self.library,
        )))
    }

    fn api_request(&self) -> Result<SubjectRequest> {
        let mined = self.library.mined.as_deref().map(Mined::open).transpose()?;
        Ok(SubjectRequest::Api(ApiRequest {
            library: self.source.clone().context("name the library")?,
            headers: self.library.headers.clone(),
            focus: self.function.functions.clone(),
            callees: self.function.callees,
            framework: self.library.framework(),
            rules: self.library.rules.clone(),
            mined: mined.map(Box::new),
            seeds: self.program.seeds.clone(),
        }))
    }

    fn program_request(&self, console: &Console) -> Result<ProgramRequest> {
        let options = &self.program;
        if matches!(self.cover, Cover::Paths | Cover::EdgePairs) {
            bail!(Usage(driver::RequestError::NeedsFunction.to_string()));
        }
        if self.cover == Cover::Mcdc {
            bail!(Usage("--cover mcdc goes with --function or --api".into()));
        }
        if self.library.rules.is_some() || self.library.framework() != Framework::Plain {
            bail!(Usage(
                "--framework and --rules go with --api or --function".into()
            ));
        }
        if options.suite.is_some() && self.command.len() > 1 {
            let slip =
                "each test of --suite has its own arguments: name only the program after `--`";
            bail!(Usage(slip.into()));
        }
        // Stdin can be read only once.
        let by_default = self.code.reads_stdin().then_some(mined::default_folder());
        let source = self.source.as_deref().or(by_default);
        let is_of_patch = self.against.is_some() || self.code.has_diff();
        let lacks_starts = !self.command.is_empty() && options.seeds.is_empty() && !options.measure;
        let recorded =
            (is_of_patch && lacks_starts).then(|| Mined::open(mined::default_folder()).ok());
        let origin = match self.command.split_first() {
            Some((program, arguments)) => Origin::Command {
                program: program.clone(),
                arguments: arguments.to_vec(),
            },
            None => Origin::Mined {
                runs: Box::new(mined::find(source, console)?),
                moved_to: options.moved_to.clone(),
                fresh: options.fresh,
            },
        };
        Ok(ProgramRequest {
            origin,
            seeds: options.seeds.clone(),
            recorded: recorded.flatten().map(Box::new),
            suite: options.suite.clone(),
            measure: options.measure,
            varied: Varied {
                arguments: options.vary_args,
                variables: options.vary_env,
                faults: options.vary_faults,
            },
            timeout: options.timeout,
        })
    }

    /// The data-flow criterion asked for, if any. An option that it would leave unused is an error.
    fn flow_criterion(&self) -> Result<Option<FlowCriterion>> {
        let FlowArguments {
            max_du_paths,
            searcher,
            without,
        } = &self.flow;
        let criterion = match self.cover {
            Cover::AllDefs => Some(FlowCriterion::AllDefs),
            Cover::AllUses => Some(FlowCriterion::AllUses),
            Cover::AllDuPaths => Some(FlowCriterion::AllDuPaths {
                most: max_du_paths.unwrap_or(DU_PATHS) as usize,
            }),
            _ => None,
        };
        let explores = criterion.is_some()
            && !self.function.no_solver
            && matches!(
                self.strategy,
                StrategyChoice::Auto | StrategyChoice::Symbolic
            );
        let slip = if max_du_paths.is_some() && self.cover != Cover::AllDuPaths {
            "--max-du-paths goes with --cover all-du-paths"
        } else if (searcher.is_some() || !without.is_empty()) && !explores {
            "--searcher and --without go with --cover all-defs, all-uses or all-du-paths, and with --strategy symbolic or auto"
        } else if !without.is_empty()
            && searcher.is_some_and(|searcher| searcher != SearcherChoice::CutPoints)
        {
            "--without goes with --searcher cut-points, which alone has guides"
        } else {
            return Ok(criterion);
        };
        bail!(Usage(slip.into()))
    }
}
