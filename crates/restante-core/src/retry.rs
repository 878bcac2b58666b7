use std::time::Duration;

/// How many times a transient failure is retried, and after what waits.
///
/// The default is 3 retries, after 1 s, doubling up to 10 s, with 20% jitter. Attempts are counted in memory, so
/// the count starts again after a restart or a rebalance.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Retry {
    retries: u32,
    delay: Duration,
    factor: f64,
    cap: Duration,
    jitter: f64,
}

impl Default for Retry {
    fn default() -> Self {
        Self::exponential(3, Duration::from_secs(1))
    }
}

impl Retry {
    /// One attempt only.
    pub fn never() -> Self {
        Self::fixed(0, Duration::ZERO)
    }

    /// Up to `retries` attempts after the first, each after exactly `delay`.
    pub fn fixed(retries: u32, delay: Duration) -> Self {
        Self { retries, delay, factor: 1.0, cap: Duration::MAX, jitter: 0.0 }
    }

    /// Up to `retries` attempts after the first. The wait starts at `delay` and doubles up to ten times that,
    /// with 20% jitter.
    pub fn exponential(retries: u32, delay: Duration) -> Self {
        Self { retries, delay, factor: 2.0, cap: delay.saturating_mul(10), jitter: 0.2 }
    }

    /// What each wait is multiplied by to give the next; at least 1.
    pub fn factor(mut self, factor: f64) -> Self {
        self.factor = factor.max(1.0);
        self
    }

    /// The longest wait.
    pub fn cap(mut self, cap: Duration) -> Self {
        self.cap = cap;
        self
    }

    /// The share of each wait, from 0 to 1, that may be left out at random, so that records which failed together
    /// do not return together.
    pub fn jitter(mut self, jitter: f64) -> Self {
        self.jitter = if jitter > 0.0 { jitter.min(1.0) } else { 0.0 };
        self
    }

    /// The wait after this many failed attempts, or `None` if they were the last.
    pub(crate) fn after(&self, failures: u32) -> Option<Duration> {
        (failures <= self.retries).then(|| {
            let growth = self.factor.powf(failures.saturating_sub(1).into()).min(f64::MAX);
            let full = (self.delay.as_secs_f64() * growth).min(self.cap.as_secs_f64());
            Duration::try_from_secs_f64(full * (1.0 - self.jitter * fastrand::f64())).unwrap_or(self.cap)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn waits_grow_to_the_cap_and_end() {
        let retry = Retry::exponential(5, SECOND).jitter(0.0);
        let waits: Vec<_> = (1..).map_while(|failures| retry.after(failures)).collect();
        assert_eq!(waits, [1, 2, 4, 8, 10].map(Duration::from_secs));
        assert_eq!(Retry::never().after(1), None);
    }

    #[test]
    fn jitter_only_shortens() {
        fastrand::seed(7);
        let waits: Vec<_> = (0..100).filter_map(|_| Retry::default().after(1)).collect();
        assert!(waits.iter().all(|wait| (SECOND.mul_f64(0.8)..=SECOND).contains(wait)));
        assert!(waits.iter().any(|wait| *wait < SECOND.mul_f64(0.9)));
    }

    #[test]
    fn extreme_settings_stay_within_the_cap() {
        let endless = |delay| Retry::exponential(u32::MAX, delay).jitter(f64::NAN);
        assert_eq!(endless(SECOND).factor(f64::INFINITY).after(u32::MAX), Some(SECOND * 10));
        assert_eq!(endless(SECOND).factor(f64::NAN).after(9), Some(SECOND));
        assert_eq!(endless(Duration::ZERO).cap(SECOND).after(u32::MAX), Some(Duration::ZERO));
        assert_eq!(endless(Duration::MAX).after(2), Some(Duration::MAX));
    }
}
