//! Counting the instances of a two- or three-step path to each target.

use std::mem::{replace, take};

use super::visitor::MAX_PATH_COUNT;
use super::walker::{Level, PathPrefix, TwoHopPaths, Walker};
use crate::fact::EntityId;

impl Walker {
    /// Fills `targets` in the order of `take_inner_step`, `slots` with their path counts, and
    /// `two_hop_paths`. Returns the number of targets.
    pub(super) fn count_second_steps<'a>(
        &mut self,
        source: EntityId,
        frontier: impl Iterator<Item = (&'a PathPrefix, &'a [EntityId])>,
    ) -> usize {
        let generation = self.start_generation();
        let Self { visited, slots, targets, two_hop_paths: paths, .. } = self;
        paths.clear();
        for (&[middle, ..], neighbours) in frontier {
            for &target in neighbours.iter().filter(|&&it| it != source && it != middle) {
                if replace(&mut visited[target.as_index()], generation) != generation {
                    (targets[paths.len()], slots[target.as_index()]) = (target, paths.len() as u32);
                    paths.push(TwoHopPaths { count: 0, middles: [source; _] });
                }
                let TwoHopPaths { count, middles } = &mut paths[slots[target.as_index()] as usize];
                middles.get_mut(*count as usize).into_iter().for_each(|slot| *slot = middle);
                *count += 1;
            }
        }
        targets.iter().zip(&*paths).for_each(|(id, paths)| slots[id.as_index()] = paths.count);
        paths.len()
    }

    /// Fills `targets`, and `slots` with their path counts. Returns the number of targets.
    pub(super) fn count_third_steps<'a>(
        &mut self,
        source: EntityId,
        level: &Level,
        groups: impl Iterator<Item = (usize, &'a [EntityId])>,
    ) -> usize {
        let (generation, mut count) = (self.start_generation(), 0);
        let (visited, path_counts, targets) =
            (&mut self.visited[..], &mut self.slots[..], &mut self.targets[..]);
        for (prefix, neighbours) in groups {
            let Some(index) = level.target_indices[prefix] else { continue };
            let (paths, last) = (self.two_hop_paths[index as usize], level.prefixes[prefix][0]);
            for &target in neighbours {
                // A target excludes at most one instance. If that is unlisted, enough others remain.
                let is_middle =
                    paths.middles.iter().fold(false, |found, &it| found | (it == target));
                let added = paths.count.min(MAX_PATH_COUNT as u32 + 1) - u32::from(is_middle);
                if target != source && target != last && added > 0 {
                    let is_new = replace(&mut visited[target.as_index()], generation) != generation;
                    let path_count = &mut path_counts[target.as_index()];
                    *path_count = added.saturating_add(*path_count * u32::from(!is_new));
                    targets[count] = target;
                    count += usize::from(is_new);
                }
            }
        }
        count
    }

    /// Visits those of the first `count` targets that have at least 2 instances, then 4, and so on.
    pub(super) fn visit_by_path_count(
        &mut self,
        mut count: usize,
        mut visit: impl FnMut(&[EntityId]),
    ) {
        for minimum in (1..=MAX_PATH_COUNT.ilog2()).map(|exponent| 1 << exponent) {
            for index in 0..take(&mut count) {
                self.targets[count] = self.targets[index];
                count += usize::from(self.slots[self.targets[index].as_index()] >= minimum);
            }
            if count == 0 {
                return;
            }
            visit(&self.targets[..count]);
        }
    }
}
