use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::*;

type Script = fn(u32) -> Result<Next<'static>>;

/// Each step is told how many came before it, over all starts.
struct Scripted(Arc<AtomicU32>, Script);

impl Service<'static> for Scripted {
    fn step(&mut self, _: &Stop) -> Result<Next<'static>> {
        self.1(self.0.fetch_add(1, Relaxed))
    }
}

/// Whether the part ended well, whether it stopped the others, how often it was started, and how often it failed.
fn run(on_failure: OnFailure, script: Script) -> (bool, bool, u32, u64) {
    let (starts, steps, stop) = (Arc::new(AtomicU32::new(0)), Arc::default(), Stop::default());
    let counted = Arc::clone(&starts);
    let start = move || {
        counted.fetch_add(1, Relaxed);
        Scripted(Arc::clone(&steps), script)
    };
    let supervisor = Supervisor { health: PartHealth::default(), first_back_off: Duration::ZERO };
    let part = Part::new("testing", start).on_failure(on_failure).retry_after(Duration::ZERO);
    let ended_well = supervisor.run(&[part], &stop).is_ok();
    let failed = supervisor.health.failed();
    assert!(failed.iter().all(|part| part.is_down(part.failed_at) && !part.reason.contains("secret")));
    (ended_well, stop.is_set(), starts.load(Relaxed), failed.iter().map(|part| part.failures).sum())
}

#[test]
fn a_part_that_panics_is_started_again_and_its_health_says_so() {
    let panics: Script = |step| if step < 2 { panic!("secret") } else { Ok(Next::Done) };
    assert_eq!(run(OnFailure::Wait, panics), (true, false, 3, 2));
    assert_eq!(run(OnFailure::End, panics), (false, false, 1, 0));
    let beside: Script =
        |step| Ok(if step == 0 { Next::Beside(Box::new(|_| panic!("secret"))) } else { Next::Done });
    assert_eq!(run(OnFailure::Wait, beside), (true, false, 1, 1));
}

#[test]
fn an_error_is_waited_out_or_restarts_the_part_or_ends_it_by_its_kind() {
    let passing: Script = |step| if step < 2 { Err(Error::Remote("away".into())) } else { Ok(Next::Done) };
    let lasting: Script = |step| if step < 2 { Err(Error::Failed("broken".into())) } else { Ok(Next::Done) };
    assert_eq!(run(OnFailure::EndAll, passing), (true, false, 1, 0));
    assert_eq!(run(OnFailure::Wait, lasting), (true, false, 1, 0));
    assert_eq!(run(OnFailure::Restart, lasting), (true, false, 3, 2));
    assert_eq!(run(OnFailure::EndAll, lasting), (false, true, 1, 0));
    assert_eq!(
        run(OnFailure::Restart, |_| Err(Error::Usage("a wrong property".into()))),
        (false, true, 1, 0)
    );
}
