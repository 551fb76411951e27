//! Joins a test that makes a pair's definition to one that comes to its use: each array of the
//! first goes on with that of the second. It suits code that works through its input in a loop.

use std::sync::Arc;

use rand::RngExt;
use rand::seq::IndexedRandom;
use rustc_hash::FxHashMap;

use crate::dataflow::access::{ReadId, WriteId};
use crate::dataflow::keys::link_of;
use crate::goals::StrategyName;
use crate::goals::data_flow::Plan;
use crate::model::OutcomeId;
use crate::search::{Entry, Search, Step, Strategy};
use crate::strategies::symbolic::undecided;
use crate::subjects::function::Function;
use crate::subjects::function::input::Input;
use crate::subjects::function::signature::Signature;
use crate::{Random, Result};

/// How many inputs one step runs.
const BATCH: usize = 256;
/// How many of the smallest tests are kept for each end of a pair.
const KEPT: usize = 6;
/// After this many steps that covered nothing, it waits for new tests.
const PATIENCE: u32 = 200;

type Tests = Vec<Arc<Entry<Input>>>;

pub(crate) struct Splicing {
    plan: Arc<Plan>,
    random: Random,
    heads: FxHashMap<WriteId, Tests>,
    tails: FxHashMap<(ReadId, Option<OutcomeId>), Tests>,
    /// How much of the corpus has been sorted into them.
    known: usize,
    fruitless: u32,
}

fn keep(tests: &mut Tests, entry: &Arc<Entry<Input>>) {
    let position = tests.partition_point(|it| it.size <= entry.size);
    if position < KEPT && tests.iter().all(|it| it.execution != entry.execution) {
        tests.insert(position, entry.clone());
        tests.truncate(KEPT);
    }
}

/// Nothing if the two have no array in common.
fn splice(signature: &Signature, head: &Input, tail: &Input, random: &mut Random) -> Option<Input> {
    let (mut child, mut is_new) = (head.clone(), false);
    let (cuts_head, cuts_tail) = (random.random_bool(0.5), random.random_bool(0.4));
    for object in 1..tail.object_count() {
        if object >= child.object_count() || child.object(object).site != tail.object(object).site {
            continue;
        }
        let (site, shape) = (
            signature.site_of(tail, object),
            signature.shape_of(tail, object),
        );
        let [own, theirs] = [&child, tail].map(|it| signature.open_count(it, object));
        let end = if cuts_head {
            random.random_range(0..=own)
        } else {
            own
        };
        let start = if cuts_tail {
            random.random_range(0..=theirs)
        } else {
            0
        };
        let count = end + theirs - start + usize::from(site.text);
        if signature.is_array(tail, object)
            && shape.pointers.is_empty()
            && (site.minimum..=site.maximum).contains(&count)
        {
            let added = &signature.bytes_of(tail, object)[start * shape.size..theirs * shape.size];
            signature.splice(&mut child, object, end..own, added);
            is_new = true;
        }
    }
    signature.normalise(&mut child);
    is_new.then_some(child)
}

impl Splicing {
    pub(crate) fn new(plan: &Arc<Plan>, search: &Search<Function>) -> Self {
        Self {
            plan: plan.clone(),
            random: search.stream("splicing"),
            heads: FxHashMap::default(),
            tails: FxHashMap::default(),
            known: 0,
            fruitless: 0,
        }
    }

    fn sort_new_tests(&mut self, search: &Search<Function>) {
        let corpus = search.archive.corpus();
        for entry in corpus
            .iter()
            .skip(std::mem::replace(&mut self.known, corpus.len()))
        {
            self.fruitless = 0;
            for link in entry.feedback.flows.iter().filter_map(|&key| link_of(key)) {
                link.write
                    .inspect(|&write| keep(self.heads.entry(write).or_default(), entry));
                keep(
                    self.tails.entry((link.read, link.outcome)).or_default(),
                    entry,
                );
            }
        }
    }
}

impl Strategy<Function> for Splicing {
    fn name(&self) -> StrategyName {
        StrategyName::Ga
    }

    fn step(&mut self, search: &mut Search<Function>) -> Result<Step> {
        self.sort_new_tests(search);
        if self.fruitless >= PATIENCE {
            return Ok(Step::Idle);
        }
        let aims = undecided(search).filter_map(|it| self.plan.aim_of(search.goals.target(it)));
        let ends = aims.flat_map(|aim| &aim.links).filter_map(|link| {
            Some((
                self.heads.get(&link.write?)?,
                self.tails.get(&(link.read, link.outcome))?,
            ))
        });
        let (ends, random) = (Vec::from_iter(ends), &mut self.random);
        let inputs = Vec::from_iter((0..BATCH.min(8 * ends.len())).filter_map(|_| {
            let (heads, tails) = ends.choose(random)?;
            let (head, tail) = (heads.choose(random)?, tails.choose(random)?);
            splice(search.subject.signature(), &head.input, &tail.input, random)
        }));
        self.fruitless = if inputs.is_empty() {
            PATIENCE
        } else {
            self.fruitless + 1
        };
        if inputs.is_empty() {
            return Ok(Step::Idle);
        }
        search.run(&inputs)?;
        Ok(Step::scored(Vec::new()))
    }

    /// Most other strategies aim at outcomes, of which there are far fewer than of pairs.
    fn share(&self) -> f64 {
        3.0
    }
}
