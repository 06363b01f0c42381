//! The few statistics that verdicts rest on.

use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::{Data, Median, Statistics};

/// `amount / per`, unless there is nothing to divide by.
pub fn ratio(amount: f64, per: f64) -> Option<f64> {
    (per > 0.0).then(|| amount / per)
}

pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let values: Vec<_> = values.into_iter().collect();
    (!values.is_empty()).then(|| Data::new(values).median())
}

pub fn compute_geometric_mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let values: Vec<_> = values.into_iter().collect();
    (!values.is_empty()).then(|| values.geometric_mean())
}

/// The least and the greatest of `values`.
pub fn range(values: impl IntoIterator<Item = f64>) -> Option<(f64, f64)> {
    values
        .into_iter()
        .map(|value| (value, value))
        .reduce(|(low, high), (value, _)| (f64::min(low, value), f64::max(high, value)))
}

/// The ratio of two geometric means, with its uncertainty: Welch's t on logarithms, since noise scales with a figure.
#[derive(Debug, Clone, Copy)]
pub struct Ratio {
    log_ratio: f64,
    standard_error: f64,
    freedom: f64,
}

impl Ratio {
    /// Each side needs two values or more, all above zero. A few values can agree by chance, so each side's relative
    /// standard deviation is taken to be at least `min_noise`.
    pub fn of(over: &[f64], under: &[f64], min_noise: f64) -> Option<Self> {
        let side = |values: &[f64]| {
            let (count, logs) = (values.len() as f64, || values.iter().map(|value| value.ln()));
            let mean_variance = f64::max(logs().variance(), min_noise.powi(2)) / count;
            (values.len() > 1).then(|| (logs().mean(), mean_variance, mean_variance.powi(2) / (count - 1.0)))
        };
        let ((mean_a, variance_a, weight_a), (mean_b, variance_b, weight_b)) = (side(over)?, side(under)?);
        let variance = variance_a + variance_b;
        Some(Self {
            log_ratio: mean_a - mean_b,
            standard_error: variance.sqrt(),
            freedom: variance.powi(2) / (weight_a + weight_b),
        })
    }

    pub fn estimate(self) -> f64 {
        self.log_ratio.exp()
    }

    /// The true ratio is above this, except with probability `risk`.
    pub fn at_least(self, risk: f64) -> f64 {
        (self.log_ratio - self.margin(risk)).exp()
    }

    /// The true ratio is below this, except with probability `risk`.
    pub fn at_most(self, risk: f64) -> f64 {
        (self.log_ratio + self.margin(risk)).exp()
    }

    fn margin(self, risk: f64) -> f64 {
        StudentsT::new(0.0, self.standard_error, self.freedom).map_or(f64::INFINITY, |t| t.inverse_cdf(1.0 - risk))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_matches_a_t_table() {
        // Both sides have a variance of 1, so the standard error is √(2/3) on 4 degrees of freedom, where t is 2.776.
        let ratio = Ratio::of(&[1.0, 2.0, 3.0].map(f64::exp), &[0.0, 1.0, 2.0].map(f64::exp), 0.0).unwrap();

        assert!((ratio.estimate().ln() - 1.0).abs() < 1e-9);
        assert!((ratio.at_most(0.025).ln() - (1.0 + 2.776 * (2f64 / 3.0).sqrt())).abs() < 1e-3);
    }
}
