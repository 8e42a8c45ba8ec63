//! Figures, targets, and the lines of the table.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

pub(crate) const HEAD: &str = "| Work | Ours | Beside | Theirs | Ratio | Target | Holds |\n\
                               | --- | --: | --- | --: | --: | --- | --- |";

/// The samples of one quantity, in ascending order. There is at least one.
#[derive(Clone)]
pub(crate) struct Figure {
    samples: Vec<f64>,
    unit: &'static str,
}

impl Figure {
    pub(crate) fn new(samples: impl IntoIterator<Item = f64>, unit: &'static str) -> Self {
        let mut samples = Vec::from_iter(samples);
        samples.sort_by(f64::total_cmp);
        Self { samples, unit }
    }

    pub(crate) fn median(&self) -> f64 {
        let count = self.samples.len();
        self.samples[(count - 1) / 2].midpoint(self.samples[count / 2])
    }
}

impl Display for Figure {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", number(self.median()), self.unit)?;
        match self.samples[..] {
            [lowest, .., highest] => write!(f, " ({} to {})", number(lowest), number(highest)),
            _ => Ok(()),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Target {
    AtLeast(f64),
    AtMost(f64),
    Under(f64),
}

impl Target {
    fn is_met_by(self, value: f64) -> bool {
        match self {
            Self::AtLeast(bound) => value >= bound,
            Self::AtMost(bound) => value <= bound,
            Self::Under(bound) => value < bound,
        }
    }
}

impl Display for Target {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::AtLeast(bound) => write!(f, "at least {bound}"),
            Self::AtMost(bound) => write!(f, "at most {bound}"),
            Self::Under(bound) => write!(f, "under {bound}"),
        }
    }
}

pub(crate) struct Line {
    work: String,
    ours: Figure,
    beside: Option<(String, Figure)>,
    target: Option<Target>,
}

impl Line {
    pub(crate) fn new(work: impl Display, ours: Figure) -> Self {
        Self { work: work.to_string(), ours, beside: None, target: None }
    }

    pub(crate) fn beside(self, name: impl Display, theirs: Figure) -> Self {
        Self { beside: Some((name.to_string(), theirs)), ..self }
    }

    /// It bounds the ratio of the medians, or our median if nothing is beside it.
    pub(crate) fn target(self, target: impl Into<Option<Target>>) -> Self {
        Self { target: target.into(), ..self }
    }
}

impl Display for Line {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "| {} | {} |", self.work, self.ours)?;
        let (judged, unit) = match &self.beside {
            Some((name, theirs)) => {
                let ratio = self.ours.median() / theirs.median();
                write!(f, " {name} | {theirs} | {ratio:.2} |")?;
                (ratio, "×")
            }
            None => {
                write!(f, " | | |")?;
                (self.ours.median(), self.ours.unit)
            }
        };
        match self.target {
            Some(target) if !judged.is_finite() => write!(f, " {target} {unit} | unknown |"),
            Some(target) if target.is_met_by(judged) => write!(f, " {target} {unit} | yes |"),
            Some(target) => write!(f, " {target} {unit} | **no** |"),
            None => write!(f, " | |"),
        }
    }
}

/// About three digits, or a whole number with its thousands marked.
pub(crate) fn number(value: f64) -> String {
    if value < 100.0 && value.fract() != 0.0 {
        return format!("{value:.*}", if value < 10.0 { 2 } else { 1 });
    }
    let mut digits = format!("{value:.0}");
    for place in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(place, ',');
    }
    digits
}

pub(crate) fn milliseconds(length: Duration) -> f64 {
    length.as_secs_f64() * 1e3
}

/// The nearest-rank percentile, in milliseconds.
pub(crate) fn percentile(lengths: &mut [Duration], percent: usize) -> anyhow::Result<f64> {
    let rank = (lengths.len() * percent).div_ceil(100);
    anyhow::ensure!(rank > 0, "nothing was timed; give more --seconds");
    Ok(milliseconds(*lengths.select_nth_unstable(rank - 1).1))
}
