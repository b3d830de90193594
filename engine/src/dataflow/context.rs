//! The state that the workers of one process share.

use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use super::cancellation::CancellationToken;
use crate::join::GivenIndex;
use crate::mode::{ClauseFault, Mode};
use crate::options::Options;
use crate::plan::Plan;
use crate::symbols::Symbols;

pub struct CompiledProgram {
    pub plan: Plan,
    pub symbols: Symbols,
}

/// A program that threads share. A session modifies it only while its workers are idle.
#[derive(Clone)]
pub struct SharedProgram(Arc<RwLock<CompiledProgram>>);

impl SharedProgram {
    pub fn new(plan: Plan, symbols: Symbols) -> Self {
        Self(Arc::new(RwLock::new(CompiledProgram { plan, symbols })))
    }

    pub fn read(&self) -> RwLockReadGuard<'_, CompiledProgram> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn write(&self) -> RwLockWriteGuard<'_, CompiledProgram> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Context<R, M> {
    pub mode: M,
    pub program: SharedProgram,
    pub given: GivenIndex<R>,
    pub options: Options,
    pub cancellation: CancellationToken,
}

impl<R, M: Mode> Context<R, M> {
    /// Records `weight` occurrences of `fault`, and cancels the evaluation if they are final.
    pub fn report_fault(&self, fault: ClauseFault, weight: i64, symbols: &Symbols) {
        if let Some(error) = self.mode.record_fault(fault, weight, symbols) {
            self.cancellation.cancel_with_error(error);
        }
    }
}
