//! The names and faults that workers create while they evaluate rules.

use std::hash::BuildHasher;
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};
use rgr_graph::Names;

use crate::error::RuleErrorKind;
use crate::value::{COMPUTED_NAMES, FAULTS, Value};

/// The maximum number of faults whose causes are kept. Most faults of a rule that guards its
/// arithmetic are never reported.
const MAX_FAULT_CAUSES: usize = 1 << 18;

#[derive(Clone, Debug, Default)]
struct Tables {
    names: Names,
    /// The ids of ordinary names that were also computed. Derived facts hold no references, so
    /// these names must not be freed.
    pinned_ids: HashSet<u32>,
    fault_causes: HashMap<Value, RuleErrorKind>,
}

#[derive(Debug, Default)]
pub struct ComputedValues(RwLock<Tables>);

impl Clone for ComputedValues {
    fn clone(&self) -> Self {
        Self(RwLock::new(self.read().clone()))
    }
}

impl ComputedValues {
    fn read(&self) -> RwLockReadGuard<'_, Tables> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Tables> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }

    fn get_mut(&mut self) -> &mut Tables {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    /// The number of computed and pinned names. It never decreases.
    pub fn get_name_count(&self) -> usize {
        let tables = self.read();
        tables.names.len() + tables.pinned_ids.len()
    }

    /// Whether any name is interned. It takes no lock.
    pub fn has_names(&mut self) -> bool {
        !self.get_mut().names.is_empty()
    }

    pub fn find_name(&self, name: &str) -> Option<Value> {
        self.read().names.find_id(name).map(|id| COMPUTED_NAMES.start + Value::from(id))
    }

    pub fn intern_name(&self, name: &str) -> Value {
        self.find_name(name)
            .unwrap_or_else(|| COMPUTED_NAMES.start + Value::from(self.write().names.intern(name)))
    }

    /// The name of `value`, which must be in [`COMPUTED_NAMES`].
    pub fn get_name(&self, value: Value) -> String {
        self.read().names.get_name((value - COMPUTED_NAMES.start) as u32).into()
    }

    /// Maps the index of each computed name to a value that is in byte order of the names, and
    /// reassigns the values so. Until then, they depend on the scheduling of the threads.
    pub fn sort_names(&mut self) -> Vec<Value> {
        let ids = self.get_mut().names.sort_names().into_iter();
        ids.map(|id| COMPUTED_NAMES.start + Value::from(id)).collect()
    }

    pub fn pin_id(&self, id: u32) {
        if !self.read().pinned_ids.contains(&id) {
            self.write().pinned_ids.insert(id);
        }
    }

    pub fn is_pinned(&mut self, id: u32) -> bool {
        self.get_mut().pinned_ids.contains(&id)
    }

    /// The id of the fault with `cause`. It is a hash, so it is the same in every process.
    #[cold]
    pub fn intern_fault(&self, cause: RuleErrorKind) -> Value {
        let hash = FixedState::default().hash_one(cause.to_string());
        let fault = FAULTS.start + hash % (FAULTS.end - FAULTS.start);
        let causes = &mut self.write().fault_causes;
        if causes.len() < MAX_FAULT_CAUSES {
            causes.insert(fault, cause);
        }
        fault
    }

    pub fn get_fault_cause(&self, fault: Value) -> RuleErrorKind {
        self.read().fault_causes.get(&fault).cloned().unwrap_or(RuleErrorKind::ArithmeticFailure)
    }

    pub fn clear_faults(&mut self) {
        self.get_mut().fault_causes = HashMap::default();
    }
}
