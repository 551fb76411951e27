//! Narrows the targets to those that a file names and a shard holds.

use std::collections::HashSet;

use super::request::Request;
use crate::Result;
use crate::emit::targets::read_target_ids;
use crate::error::RequestError;
use crate::goals::Target;

impl Request {
    /// Those of `targets` that the file and the shard leave.
    pub(super) fn select(&self, mut targets: Vec<Target>) -> Result<Vec<Target>> {
        if let Some(path) = &self.targets {
            let wanted = read_target_ids(path)?;
            let known: HashSet<&str> = targets.iter().map(|target| target.id.as_str()).collect();
            if let Some(&(line, ref id)) = wanted.iter().find(|(_, id)| !known.contains(&**id)) {
                let cause = format!(
                    "there is no target `{id}`. Ids hold for one build and one criterion: take \
                     them from `generate --list`"
                );
                let path = path.clone();
                return Err(RequestError::Target { path, line, cause }.into());
            }
            let wanted: HashSet<String> = wanted.into_iter().map(|(_, id)| id).collect();
            targets.retain(|target| wanted.contains(&target.id));
        }
        Ok(self.deal(targets))
    }

    /// The items that the shard holds.
    pub(super) fn deal<T>(&self, items: Vec<T>) -> Vec<T> {
        let holds = |position| self.shard.is_none_or(|shard| shard.holds(position));
        let items = items.into_iter().enumerate();
        items
            .filter_map(|(position, item)| holds(position).then_some(item))
            .collect()
    }
}
