//! `normscope check`: whether a lesson's claims hold, on several seeds.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Result, bail, ensure};

use super::{print, tell, threads::Threads};
use crate::{
    backend::Backend,
    client::{honest_ranges, rehearse},
    lab::{BlockingLab, Lab, Library, Pacing},
    lesson::{Course, Document, Lesson},
    net::Architecture,
};

#[derive(clap::Args)]
pub struct Options {
    /// A lesson's TOML file, or a built-in lesson's name
    lesson: PathBuf,
    /// How many seeds to try, from 0
    #[arg(long, default_value_t = 3, value_name = "N")]
    seeds: u64,
    /// For marking: the range of each number that this name's homework gives on any machine
    #[arg(long, value_name = "NAME", conflicts_with = "seeds")]
    student: Option<String>,
    #[command(flatten)]
    threads: Threads,
}

pub fn check(options: &Options) -> Result<ExitCode> {
    let lesson = match options
        .lesson
        .extension()
        .map(|_| Document::from_file(&options.lesson, Architecture::sites_of))
        .transpose()?
    {
        Some(Document::Lesson(lesson)) => lesson,
        Some(Document::Experiment(_)) => {
            bail!("{} is an experiment, with no `[[step]]` to check", options.lesson.display())
        }
        None => Lesson::built_in(&options.lesson.to_string_lossy())?.1.clone(),
    };
    options.threads.pool()?.install(|| {
        let lab = BlockingLab::new(Lab::new(Backend::cpu(), Library::from_disk(), Pacing::Together));
        match &options.student {
            Some(name) => mark(lab, &lesson, Course::seed_for(name)),
            None => check_seeds(lab, &lesson, options.seeds),
        }
    })
}

fn mark(mut lab: BlockingLab, lesson: &Lesson, seed: u64) -> Result<ExitCode> {
    tell("Repeating the lesson, to see how far rounding moves its numbers…");
    let steps = pollster::block_on(honest_ranges(&mut lab, lesson, seed))?;
    print(format_args!(
        "Seed {seed}. Machines and browsers round differently, and training magnifies that, so honest reports differ."
    ));
    print("About 99 in 100 honest numbers lie in these ranges. One that lies a little outside is no sign of cheating.");
    for (number, ranges) in (1..).zip(steps) {
        print(format_args!("step {number}"));
        for (quantity, range) in ranges {
            let [low, high] = [0, 1].map(|end| quantity.write(range.map(|range| range[end])));
            let quantity = quantity.label();
            print(if low == high {
                format!("  {quantity} = {low}")
            } else {
                format!("  {quantity} = {low} to {high}")
            });
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn check_seeds(mut lab: BlockingLab, lesson: &Lesson, seeds: u64) -> Result<ExitCode> {
    let mut failures = 0;
    for seed in 0..seeds.max(1) {
        for (number, (step, verdict)) in
            (1..).zip(lesson.steps.iter().zip(pollster::block_on(rehearse(&mut lab, lesson, seed))?))
        {
            let outcome = if verdict.failures.is_empty() {
                format!("{} checks hold", step.checks.len())
            } else {
                "FAILED".to_owned()
            };
            print(format_args!("seed {seed}, step {number} ({:.1} s): {outcome}", verdict.took.as_secs_f64()));
            verdict.failures.iter().for_each(|line| print(format_args!("  {line}")));
            failures += verdict.failures.len();
        }
    }
    ensure!(failures == 0, "{failures} of the lesson's claims did not hold");
    Ok(ExitCode::SUCCESS)
}
