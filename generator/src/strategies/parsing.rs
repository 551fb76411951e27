//! Has the grammar learn the tree of each text in the corpus, so that mutation can change subtrees.

use crate::Result;
use crate::feedback::Detail;
use crate::goals::StrategyName;
use crate::search::{Search, Step, Strategy};
use crate::subjects::program::{Program, ProgramInput};

const ENTRIES_A_STEP: usize = 16;

#[derive(Default)]
pub(crate) struct Parsing {
    /// How many entries of the corpus have had their turn.
    seen: usize,
}

impl Strategy<Program> for Parsing {
    fn name(&self) -> StrategyName {
        StrategyName::Ga
    }

    fn step(&mut self, search: &mut Search<Program>) -> Result<Step> {
        let (mut due, grammar) = (Vec::<ProgramInput>::new(), search.subject.grammar());
        while let Some(entry) = search
            .archive
            .corpus()
            .get(self.seen)
            .filter(|_| due.len() < ENTRIES_A_STEP)
        {
            let input = &entry.input;
            let is_new = |part: usize| grammar.would_learn(&input.parts[part].bytes);
            due.extend(input.data_parts().any(is_new).then(|| input.clone()));
            self.seen += 1;
        }
        if due.is_empty() {
            return Ok(Step::Idle);
        }
        let runs = search.run_with(&due, Detail::OPERANDS)?;
        for (input, run) in due.iter().zip(&runs) {
            let grammar = search.subject.grammar();
            for part in input.data_parts().map(|it| &input.parts[it]) {
                if grammar.would_learn(&part.bytes) {
                    grammar.learn(&part.bytes, run, &search.model);
                }
            }
        }
        Ok(Step::scored(Vec::new()))
    }

    fn share(&self) -> f64 {
        2.0
    }
}
