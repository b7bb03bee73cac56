//! The numbers that a lesson quotes, as in `{BN: esm_sigma layer 16 from 40}`, and the checks that it makes of them.

use std::{fmt, ops::Range};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use super::SitesOf;
use crate::{
    experiment::{Measure, Settings, Value},
    plots::{grouped, number},
    record::{Metric, Record, RunInfo, RunRecord},
    spelling::{excerpt, nearest},
};

/// The training loss is noisy, so it is quoted as the mean of this many steps.
const LOSS_STEPS: usize = 20;
const VALUES: &str = "values";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Quantity {
    pub run: String,
    /// Absent for the number of values behind a statistic.
    metric: Option<Metric>,
    layer: Option<u16>,
    /// Averages over the probes from this step on, in place of taking the last.
    from: Option<u64>,
}

impl Quantity {
    fn parse(text: &str) -> Result<Self> {
        let form = || format!("`{{{}}}` is not of the form `{{RUN: METRIC layer N from STEP}}`", excerpt(text));
        let (run, rest) = text.split_once(':').with_context(form)?;
        let mut words = rest.split_whitespace();
        let name = words.next().with_context(form)?;
        if name != VALUES && Metric::named(name).is_none() {
            let meant = nearest(name, Metric::ALL.iter().map(|metric| metric.name()).chain([VALUES]));
            bail!(
                "`{}` is not a metric.{}",
                excerpt(name),
                meant.map(|meant| format!(" Did you mean `{meant}`?")).unwrap_or_default()
            );
        }
        let mut quantity = Self { run: run.trim().to_owned(), metric: Metric::named(name), layer: None, from: None };
        while let Some(word) = words.next() {
            let count = words.next().unwrap_or_default();
            match word {
                "layer" => quantity.layer = Some(count.parse().ok().filter(|layer| *layer > 0).with_context(form)?),
                "from" => quantity.from = Some(count.parse().ok().with_context(form)?),
                _ => bail!(form()),
            }
        }
        ensure!(
            quantity.metric.is_some() || quantity.layer.is_some(),
            "`{VALUES}` needs a layer, as in `{VALUES} layer 1`"
        );
        Ok(quantity)
    }

    /// Refuses what a run with these settings is sure not to measure.
    pub(super) fn check(&self, settings: &Settings, sites_of: SitesOf) -> Result<()> {
        let last_step = settings.final_step();
        ensure!(self.from.is_none_or(|from| from <= last_step), "the run ends at step {last_step}");
        let over_time = settings.over_time();
        let nets: Vec<_> = over_time.iter().map(sites_of).try_collect()?;
        let depth = nets[0].len();
        ensure!(self.layer.is_none_or(|layer| usize::from(layer) <= depth), "the run has only {depth} layers");
        let Some(metric) = self.metric else { return Ok(()) };
        let is_asked = |number: u16| self.layer.is_none_or(|layer| layer == number);
        let mut layers = nets.iter().flat_map(|net| (1..).zip(net)).filter(|(number, _)| is_asked(*number));
        let place = self.layer.map_or("the run".to_owned(), |layer| format!("layer {layer}"));
        let measures = |measure| over_time.iter().any(|settings| settings.measure.contains(&measure));
        if [Metric::ESM, Metric::ESM_OWN, Metric::ESM_FLOOR].as_flattened().contains(&metric) {
            ensure!(layers.any(|(_, site)| site.uses_estimates()), "{place} keeps no estimates");
        } else if Metric::SWITCH.as_flattened().contains(&metric) {
            ensure!(layers.any(|(_, site)| site.description().switch().is_some()), "{place} has no switch");
        } else if Metric::PERCENTILES.contains(&metric) {
            ensure!(measures(Measure::Percentiles), "add `percentiles` to the run's `measure`");
        } else if Metric::ACCURACIES.contains(&metric) || metric == Metric::TestLoss {
            ensure!(self.layer.is_none(), "it belongs to the whole network, not to a layer");
        }
        for (own, measure) in
            [(Metric::TestAccuracyBatch, Measure::Batch), (Metric::TestAccuracyRecalibrated, Measure::Recalibrated)]
        {
            ensure!(metric != own || measures(measure), "add `{}` to the run's `measure`", measure.show());
        }
        Ok(())
    }

    fn in_run(&self, info: &RunInfo, history: &RunRecord) -> Option<f64> {
        let Some(metric) = self.metric else {
            let site = info.sites.get(usize::from(self.layer?) - 1)?;
            return site.values_per_statistic(info.settings.batch).map(|count| count as f64);
        };
        if metric == Metric::TrainLoss {
            let steps = self.from.map_or(LOSS_STEPS, |from| (history.now.step + 1).saturating_sub(from) as usize);
            return history.recent_loss(steps).map(f64::from);
        }
        let last = history.probes.len().checked_sub(1)?;
        let probes =
            &history.probes[self.from.map_or(last, |from| history.probes.partition_point(|probe| probe.step < from))..];
        // A pause adds a probe, which must not weigh in a mean.
        let probes = probes.iter().filter(|probe| {
            probe.step == history.now.step || probe.settings.probes_at(probe.step) || self.from.is_none()
        });
        let values = probes.filter_map(|probe| {
            if self.layer.is_some() { probe.value(self.layer, metric) } else { probe.overall(metric) }
        });
        mean(values.map(f64::from))
    }

    /// The mean over the run's seeds.
    pub fn measure(&self, history: &Record) -> Option<f64> {
        let own = history.runs().filter(|(info, _)| history.roster.experiment.runs[info.entry].name == self.run);
        mean(own.filter_map(|(info, history)| self.in_run(info, history)))
    }

    /// Whether it is the test-mode form of a metric that also has an exact one.
    pub fn is_in_test_mode(&self) -> bool {
        self.metric.is_some_and(|metric| metric.exact() != metric)
    }

    /// As a reader sees it, in a homework's table and in the marker's.
    pub fn label(&self) -> String {
        let layer = self.layer.map(|layer| format!(" in layer {layer}")).unwrap_or_default();
        let from = self.from.map(|from| format!(", mean from step {from}")).unwrap_or_default();
        format!(
            "{}: {}{layer}{from}",
            self.run,
            self.metric.map_or("values behind a statistic".to_owned(), Metric::label)
        )
    }

    /// The values that it can have.
    pub fn limits(&self) -> [f64; 2] {
        match self.metric {
            Some(metric) if metric.is_share() => [0.0, 1.0],
            Some(metric) if Metric::PERCENTILES.contains(&metric) => [f64::NEG_INFINITY, f64::INFINITY],
            _ => [0.0, f64::INFINITY],
        }
    }

    pub fn written(&self, history: &Record) -> String {
        self.write(self.measure(history))
    }

    pub fn write(&self, value: Option<f64>) -> String {
        match (value, self.metric) {
            (None, _) => "(not measured)".to_owned(),
            (Some(count), None) => grouped(count as u64),
            (Some(share), Some(metric)) if metric.is_share() => format!("{:.0}%", 100.0 * share),
            (Some(value), _) if (0.1..1.0).contains(&value) => format!("{value:.2}"),
            (Some(value), _) if (0.001..0.1).contains(&value) => format!("{value:.3}"),
            (Some(value), _) => number(value),
        }
    }
}

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    Some(sum / count).filter(|mean| !mean.is_nan())
}

impl fmt::Display for Quantity {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}", self.run, self.metric.map_or(VALUES, Metric::name))?;
        self.layer.iter().try_for_each(|layer| write!(out, " layer {layer}"))?;
        self.from.iter().try_for_each(|from| write!(out, " from {from}"))
    }
}

fn braces(text: &str) -> impl Iterator<Item = Range<usize>> {
    let pairs =
        text.match_indices(['{', '}']).tuple_windows().filter(|((_, open), (_, close))| (*open, *close) == ("{", "}"));
    pairs.map(|((start, _), (end, _))| start..end + 1)
}

fn names_metric(text: &str) -> bool {
    let mut words = text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    words.any(|word| Metric::named(word).is_some()) || text.contains("values layer")
}

/// Braces with neither a colon nor a metric between them are ordinary text.
pub fn quantities_in(text: &str) -> Result<Vec<(Range<usize>, Quantity)>> {
    let spans = braces(text).filter(|span| text[span.clone()].contains(':') || names_metric(&text[span.clone()]));
    spans.map(|span| Ok((span.clone(), Quantity::parse(&text[span.start + 1..span.end - 1])?))).collect()
}

/// For text that is shown as it stands.
pub fn check_no_quantity(key: &str, text: &str) -> Result<()> {
    match braces(text).map(|span| &text[span]).find(|inside| names_metric(inside)) {
        Some(quantity) => bail!(
            "`{key}`: `{}` would be shown as it stands; only `explain` and `checks` take quantities",
            excerpt(quantity)
        ),
        None => Ok(()),
    }
}

/// The text with each quantity replaced by what `write` makes of it.
pub fn filled(text: &str, write: impl Fn(&Quantity) -> String) -> String {
    let mut result = String::new();
    let mut done = 0;
    for (span, quantity) in quantities_in(text).unwrap_or_default() {
        result = result + &text[done..span.start] + &write(&quantity);
        done = span.end;
    }
    result + &text[done..]
}

#[derive(Clone, Debug)]
enum Operand {
    Number(f64),
    Measured(Quantity),
}

/// Operands, each with the operator before it. The first has `+`.
type Sum = Vec<(char, Operand)>;

#[derive(Clone, Debug)]
pub struct Check {
    pub text: String,
    /// The side that must be lower, then the other.
    sides: [Sum; 2],
}

impl Check {
    pub fn parse(text: &str) -> Result<Self> {
        let form = || {
            format!(
                "`{}` is not a comparison such as `{{A: test_accuracy}} > 2 * {{B: test_accuracy}} + 0.1`",
                excerpt(text)
            )
        };
        let mut quantities = quantities_in(text)?.into_iter().map(|(_, quantity)| quantity);
        // No number or operator has a brace in it, so one can mark a quantity's place.
        let marked = filled(text, |_| " { ".to_owned()).replace('<', " < ").replace('>', " > ");
        let words = marked.split_whitespace().collect_vec();
        let sign = words.iter().positions(|word| ["<", ">"].contains(word)).exactly_one().ok().with_context(form)?;
        let mut sum = |words: &[&str]| {
            let terms = [&["+"], words].concat();
            let term = |pair: &[&str]| {
                let operator = pair[0].parse().ok().filter(|operator| "+-*/".contains(*operator))?;
                let operand = match *pair.get(1)? {
                    "{" => Operand::Measured(quantities.next()?),
                    number => Operand::Number(f64::parse(number).ok()?),
                };
                Some((operator, operand))
            };
            terms.chunks(2).map(term).collect::<Option<Sum>>().with_context(form)
        };
        let left = sum(&words[..sign])?;
        let right = sum(&words[sign + 1..])?;
        Ok(Self { text: text.to_owned(), sides: if words[sign] == "<" { [left, right] } else { [right, left] } })
    }

    pub fn quantities(&self) -> impl Iterator<Item = &Quantity> {
        self.sides
            .iter()
            .flatten()
            .filter_map(|(_, operand)| if let Operand::Measured(quantity) = operand { Some(quantity) } else { None })
    }

    /// A check of something that was not measured does not hold.
    pub fn holds(&self, history: &Record) -> bool {
        let total = |sum: &Sum| {
            let mut total = 0.0;
            let mut term = 0.0;
            for (operator, operand) in sum {
                let value = match operand {
                    Operand::Number(number) => *number,
                    Operand::Measured(quantity) => quantity.measure(history).unwrap_or(f64::NAN),
                };
                (total, term) = match operator {
                    '*' => (total, term * value),
                    '/' => (total, term / value),
                    '+' => (total + term, value),
                    _ => (total + term, -value),
                };
            }
            total + term
        };
        total(&self.sides[0]) < total(&self.sides[1])
    }

    /// The check with its measurements in it.
    pub fn written(&self, history: &Record) -> String {
        filled(&self.text, |quantity| {
            format!("({quantity} = {})", quantity.measure(history).map_or("not measured".to_owned(), number))
        })
    }
}
