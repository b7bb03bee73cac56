//! Goes through a lesson without a learner, to see whether its claims hold.

use std::time::Duration;

use anyhow::Result;
use web_time::Instant;

use crate::{
    experiment::{Experiment, edit},
    lab::{BlockingLab, Command},
    lesson::{Lesson, Quantity, Step},
};

pub struct StepResult {
    /// The checks that failed, with their measurements, and any number that the explanation could not quote.
    pub failures: Vec<String>,
    /// Each quantity with its value.
    pub numbers: Vec<(Quantity, Option<f64>)>,
    pub took: Duration,
}

/// For each step, each quantity and the range that 99 in 100 honest runs of this seed fall in.
///
/// Another processor, browser or GPU rounds differently, and training magnifies that. Nudging the rate and `eps` in
/// their last digits does the same, so the lesson is repeated under such nudges.
pub async fn honest_ranges(
    lab: &mut BlockingLab,
    lesson: &Lesson,
    seed: u64,
) -> Result<Vec<Vec<(Quantity, Option<[f64; 2]>)>>> {
    const REPEATS: usize = 12;
    /// Student's t for 99% at 11 degrees of freedom, times sqrt(1 + 1/12) for one further run.
    const REACH: f64 = 3.23;
    let mut repeats = Vec::new();
    for repeat in 0..REPEATS {
        let mut nudged = lesson.clone();
        let nudge = 1.0 + 2e-6 * repeat as f64;
        for run in nudged.steps.iter_mut().flat_map(Step::experiments).flat_map(|experiment| &mut experiment.runs) {
            run.lr *= nudge;
            run.eps *= nudge;
        }
        repeats.push(rehearse(lab, &nudged, seed).await?);
    }
    let range = |step: usize, index: usize, quantity: &Quantity| {
        let values =
            repeats.iter().map(|verdicts| verdicts[step].numbers[index].1).collect::<Option<ndarray::Array1<f64>>>()?;
        let mean = values.mean()?;
        let reach = REACH * values.std(1.0);
        let [least, most] = quantity.limits();
        Some([(mean - reach).max(least), (mean + reach).min(most)])
    };
    let of_step = |(step, verdict): (usize, &StepResult)| {
        verdict
            .numbers
            .iter()
            .enumerate()
            .map(|(index, (quantity, _))| (quantity.clone(), range(step, index, quantity)))
            .collect()
    };
    Ok(repeats[0].iter().enumerate().map(of_step).collect())
}

/// Returns a verdict for each step.
pub async fn rehearse(lab: &mut BlockingLab, lesson: &Lesson, seed: u64) -> Result<Vec<StepResult>> {
    let seeded = |experiment: &Experiment| experiment.edited(&[edit("seed", seed)]);
    let steps = lesson.steps.iter().map(|step| seeded(&step.after)).collect::<Result<_>>()?;
    lab.ask(Command::OpenLesson { first: seeded(&lesson.steps[0].before)?, steps }).await?;
    let mut verdicts = Vec::new();
    for step in &lesson.steps {
        let start = Instant::now();
        for experiment in [&step.before, &step.after] {
            lab.ask(Command::SwitchTo(seeded(experiment)?)).await?;
            lab.finish().await?;
        }
        let failed =
            step.checks.iter().filter(|check| !check.holds(&lab.history)).map(|check| check.written(&lab.history));
        let absent = step.quantities().into_iter().filter(|quantity| quantity.measure(&lab.history).is_none());
        let failures = failed.chain(absent.map(|quantity| format!("{quantity} was not measured"))).collect();
        let numbers =
            step.quantities().iter().map(|quantity| (quantity.clone(), quantity.measure(&lab.history))).collect();
        verdicts.push(StepResult { failures, numbers, took: start.elapsed() });
    }
    Ok(verdicts)
}
