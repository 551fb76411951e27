//! Speaks of an outcome in the words of the source.

use pathlode_source::Sense;

use crate::model::SourceOutcome;

/// A condition's text with one of its senses, as the columns of a row have them.
#[derive(Clone, Debug)]
pub(crate) struct Wording {
    text: String,
    sense: String,
}

impl Wording {
    pub(crate) fn new(text: Option<&str>, sense: Option<&str>) -> Option<Self> {
        Some(Self {
            text: text?.to_owned(),
            sense: sense?.to_owned(),
        })
    }

    pub(crate) fn of(outcome: &SourceOutcome) -> Option<Self> {
        let sense = outcome.sense.as_ref().map(Sense::to_string);
        Self::new(outcome.text.as_deref(), sense.as_deref())
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn sense(&self) -> &str {
        &self.sense
    }

    fn is_label(&self) -> bool {
        !matches!(&*self.sense, "true" | "false")
    }

    /// Such as `c < 10 is true`, or `c selects case 'a'`.
    pub(crate) fn holds(&self) -> String {
        let verb = if self.is_label() { "selects" } else { "is" };
        format!("{} {verb} {}", self.text, self.sense)
    }

    /// Such as `c < 10 is never true`.
    pub(crate) fn never_holds(&self) -> String {
        let verb = match self.is_label() {
            true => "never selects",
            false => "is never",
        };
        format!("{} {verb} {}", self.text, self.sense)
    }

    /// What follows `needs`: `c < 10`, `c < 10 to be false`, or `c to select case 'a'`.
    pub(crate) fn needed(&self) -> String {
        match &*self.sense {
            "true" => self.text.clone(),
            "false" => format!("{} to be false", self.text),
            label => format!("{} to select {label}", self.text),
        }
    }
}
