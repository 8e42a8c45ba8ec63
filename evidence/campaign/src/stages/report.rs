use std::collections::BTreeMap;
use std::fmt;

use crate::audit::Audit;

pub(crate) struct Report {
    pub(crate) audit: Audit,
    pub(super) faults: BTreeMap<&'static str, usize>,
}

impl Report {
    pub(crate) fn fault_count(&self) -> usize {
        self.faults.values().sum()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} faults, {}", self.fault_count(), self.audit)?;
        self.faults.iter().try_for_each(|(name, count)| write!(f, "\n{count:>6} {name}"))
    }
}
