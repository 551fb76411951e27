//! Surveys a program before it has targets, to see what it needs and what it loads.

use std::sync::Arc;
use std::time::Duration;

use pathlode_binary::Binary;

use super::executor::{Fresh, Launcher, Survey};
use super::{Options, ProgramInput};
use crate::Result;
use crate::model::Model;

const TIME: Duration = Duration::from_millis(500);

pub(crate) struct Scout(Fresh);

impl Scout {
    /// The models among the `options` play no part.
    pub(crate) fn new(executable: Arc<Binary>, options: Options) -> Result<Self> {
        let model = Arc::new(Model::new(executable, Arc::default(), &[]));
        let options = Options {
            models: vec![model.clone()],
            ..options
        };
        Ok(Self(Fresh::new(Arc::new(Launcher::new(
            model, None, &options, false,
        )?))?))
    }

    pub(crate) fn survey(&mut self, input: &ProgramInput) -> Result<Survey> {
        self.0.survey(input, TIME)
    }
}
