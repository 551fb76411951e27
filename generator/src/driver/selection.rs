//! Narrows the targets to those that a file names and a shard holds.

use std::collections::{HashMap, HashSet};

use super::request::Request;
use crate::Result;
use crate::emit::targets::read_target_ids;
use crate::error::RequestError;
use crate::goals::cover::Targets;
use crate::goals::{Target, TargetKind, mcdc};
use crate::model::{Model, SourceOutcomeId};

/// Equal for the targets that share a row.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum RowKey {
    Copy(SourceOutcomeId),
    Id(String),
}

impl RowKey {
    pub(super) fn of(model: &Model, target: &Target) -> Self {
        let pair = mcdc::value_of(model, target).map(|it| it.condition_id());
        (pair.or(target.original(model))).map_or_else(|| Self::Id(target.id.clone()), Self::Copy)
    }
}

impl Request {
    /// Leaves each of `all` the targets that the file and the shard leave.
    pub(super) fn select(&self, all: &mut [&mut Targets]) -> Result<()> {
        let mut lists = Vec::from_iter(all.iter().map(|targets| targets.list()));
        if let Some(path) = &self.targets {
            for (list, targets) in lists.iter_mut().zip(&*all) {
                let mut whole = std::mem::take(list);
                whole.retain(|it| it.goal.outcome().is_none() && it.kind != TargetKind::Mcdc);
                let ids = HashSet::<String>::from_iter(whole.iter().map(|it| it.id.clone()));
                let others = targets.in_all_code().into_iter();
                whole.extend(others.filter(|target| !ids.contains(&target.id)));
                *list = whole;
            }
            // Two binaries may each have a function of one name.
            let mut known = HashMap::<_, Vec<_>>::new();
            for (list, targets) in lists.iter().zip(&*all) {
                for target in list {
                    let id = match target.kind {
                        TargetKind::Mcdc => mcdc::row_id(&target.id),
                        _ => &target.id,
                    };
                    (known.entry(id).or_default()).push(RowKey::of(&targets.model, target));
                }
            }
            let key = |(line, id): (u64, String)| {
                let cause = format!(
                    "there is no target `{id}`. Ids hold for one build and one criterion: take \
                     them from `generate --list`"
                );
                let path = path.clone();
                (known.get(&*id).cloned()).ok_or(RequestError::Target { path, line, cause }.into())
            };
            let wanted = read_target_ids(path)?.into_iter().map(key);
            let wanted = HashSet::<_>::from_iter(wanted.collect::<Result<Vec<_>>>()?.concat());
            for (list, targets) in lists.iter_mut().zip(&*all) {
                list.retain(|target| wanted.contains(&RowKey::of(&targets.model, target)));
            }
        }
        self.deal_rows(all, lists);
        Ok(())
    }

    /// Leaves each of `all` those of its list that the shard holds. Copies of a condition, and the
    /// targets of a callee that several functions share, stay together.
    pub(super) fn deal_rows(&self, all: &mut [&mut Targets], lists: Vec<Vec<Target>>) {
        let mut positions = HashMap::new();
        for (mut list, targets) in lists.into_iter().zip(all) {
            list.retain(|target| {
                let next = positions.len();
                let position = positions.entry(RowKey::of(&targets.model, target));
                let position = *position.or_insert(next);
                self.shard.is_none_or(|shard| shard.holds(position))
            });
            targets.narrow(list, self.targets.is_none());
        }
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
