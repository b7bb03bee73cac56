//! The summary as a table to read: a row for each run or cell.

use itertools::Itertools;

use crate::record::{Estimate, Group, Metric, RunInfo, Summary};

const AFTER_SCORE: [Metric; 4] = [Metric::TrainLoss, Metric::Proximity, Metric::StatDiff, Metric::EsmRelative];

fn written(estimate: Option<Estimate>, metric: Metric, is_difference: bool) -> String {
    let Some(estimate) = estimate else { return "-".to_owned() };
    let digits = |value: f64| match value {
        _ if metric.is_share() => format!("{:.1}", 100.0 * value),
        _ if value.abs() >= 1e4 => format!("{value:.1e}"),
        _ => format!("{value:.3}"),
    };
    let sign = if is_difference && estimate.mean >= 0.0 { "+" } else { "" };
    let unit = if metric.is_share() && !is_difference { "%" } else { "" };
    let reach = estimate.reach().map(|reach| format!(" ± {}", digits(reach))).unwrap_or_default();
    format!("{sign}{}{unit}{reach}", digits(estimate.mean))
}

/// How runs and metrics are called.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Names {
    /// As the files and folders beside the table call them.
    Typed,
    Plain,
}

/// The first row holds the headings.
pub fn summary_table(summary: &Summary<'_>, names: Names) -> Vec<Vec<String>> {
    let name = |metric: Metric| if names == Names::Typed { metric.name().to_owned() } else { metric.label() };
    let is_alone = summary.groups.iter().map(|group| group.lead().entry).all_equal();
    let run = |info: &RunInfo| if names == Names::Typed { info.group.clone() } else { info.plain_name(is_alone) };
    let form = |metric| summary.groups.first().map_or(metric, |group| group.form_of(metric));
    let score = form(Metric::TestAccuracy);
    let compares = summary.groups.len() > 1;
    let stopped = |group: &Group<'_>| group.seeds.iter().filter(|(info, _)| info.status.trouble().is_some()).count();
    let has_stopped = summary.groups.iter().any(|group| stopped(group) > 0);
    let headings = itertools::chain!(
        ["run".to_owned(), "seeds".to_owned(), name(score)],
        compares.then(|| "difference".to_owned()),
        AFTER_SCORE.map(form).map(name),
        ["steps".to_owned()],
        has_stopped.then(|| "stopped".to_owned())
    );
    let row = |group: &Group<'_>| {
        let baseline = summary.baseline_for(group);
        let difference = match baseline.lead().id == group.lead().id {
            true => "baseline".to_owned(),
            false => written(group.difference(baseline, score), score, true),
        };
        let count = group.estimate(score).map_or(0, |estimate| estimate.count);
        itertools::chain!(
            [run(group.lead()), count.to_string(), written(group.estimate(score), score, false)],
            compares.then(|| if names == Names::Plain { difference.replace('-', "−") } else { difference }),
            AFTER_SCORE.map(|metric| written(group.estimate(group.form_of(metric)), metric, false)),
            [group.step().to_string()],
            has_stopped.then(|| if stopped(group) > 0 {
                format!("{} diverged", stopped(group))
            } else {
                String::new()
            })
        )
        .collect_vec()
    };
    [headings.collect()].into_iter().chain(summary.groups.iter().map(row)).collect()
}

pub fn summary_caption(summary: &Summary<'_>) -> String {
    let has_seeds = summary.groups.iter().any(|group| group.seeds.len() > 1);
    let means = if has_seeds {
        "Means over seeds at the last probe, with 95% intervals."
    } else {
        "At the last probe. One seed gives no interval."
    };
    let differences =
        if summary.groups.len() > 1 { " Differences from the baseline are in points, paired by seed." } else { "" };
    format!("{means}{differences}")
}
