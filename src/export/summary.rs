//! `summary.csv` and `runs.csv`, and the summary's table as Markdown and LaTeX.

use anyhow::Result;
use itertools::Itertools;

use super::markup::Cell;
use crate::{
    experiment::{Key, Settings},
    plots::{Names, summary_caption, summary_table},
    record::{Estimate, Metric, Record, Summary},
};

pub fn summary_csv(summary: &Summary<'_>) -> Result<Vec<u8>> {
    let mut writer = csv::WriterBuilder::new().has_headers(false).from_writer(Vec::new());
    writer.write_record("run,metric,n,mean,sd,low,high,difference,difference_low,difference_high".split(','))?;
    let bounds =
        |own: Option<Estimate>| [-1.0, 1.0].map(|side| own.and_then(|own| Some(own.mean + side * own.reach()?)));
    for (group, metric) in itertools::iproduct!(&summary.groups, Metric::ALL) {
        let Some(own) = group.estimate(*metric) else { continue };
        let difference = group.difference(summary.baseline_for(group), *metric);
        let ([low, high], [difference_low, difference_high]) = (bounds(Some(own)), bounds(difference));
        let numbers =
            [Some(own.mean), own.deviation, low, high, difference.map(|own| own.mean), difference_low, difference_high];
        // The measurements have 32 bits, and further digits would mean nothing.
        let numbers = numbers.map(|number| number.map(|number| number as f32));
        writer.serialize((Cell(&group.lead().group).to_string(), metric.name(), own.count, numbers))?;
    }
    Ok(writer.into_inner()?)
}

/// Each run with its seed, and the keys that it started with where those differ between runs.
pub fn runs_csv(record: &Record) -> Result<Vec<u8>> {
    let runs = &record.roster.runs;
    let starts: Vec<Settings> = runs.iter().map(|info| info.log.replay(info.log.taken().len())).collect();
    let differs =
        |key: &&Key| !matches!(key, Key::Name | Key::Seed) && !starts.iter().map(|own| own.get(**key)).all_equal();
    let keys = [&Key::Seed].into_iter().chain(Key::ALL.iter().filter(differs)).collect_vec();
    let headings = ["run"].into_iter().chain(keys.iter().map(|key| key.name())).map(str::to_owned).collect();
    let rows = runs
        .iter()
        .zip(&starts)
        .map(|(info, start)| [info.name.clone()].into_iter().chain(keys.iter().map(|key| key.text(start))).collect());
    super::table_csv(&[headings].into_iter().chain(rows).collect_vec())
}

/// The table's rows, with each character as `escape` gives it.
fn escaped(summary: &Summary<'_>, escape: impl Fn(char) -> String) -> Vec<Vec<String>> {
    let cell = |cell: &String| cell.chars().map(&escape).collect();
    summary_table(summary, Names::Plain).iter().map(|row| row.iter().map(cell).collect()).collect()
}

pub fn summary_markdown(summary: &Summary<'_>) -> String {
    let mut rows =
        escaped(
            summary,
            |letter| if r"\`*_[]<>|~&#$".contains(letter) { format!(r"\{letter}") } else { letter.into() },
        );
    rows.insert(1, (0..rows[0].len()).map(|column| if column == 0 { "---" } else { "---:" }.to_owned()).collect());
    rows.iter().map(|row| format!("| {} |\n", row.join(" | "))).join("") + "\n" + &summary_caption(summary) + "\n"
}

/// It needs no package.
pub fn summary_latex(summary: &Summary<'_>) -> String {
    let rows = escaped(summary, |letter| match letter {
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!(r"\{letter}"),
        // A bracket after a row's end would be taken for its argument.
        '[' | ']' | '*' => format!("{{{letter}}}"),
        '~' => r"\textasciitilde{}".to_owned(),
        '^' => r"\textasciicircum{}".to_owned(),
        '\\' => r"\textbackslash{}".to_owned(),
        '<' | '>' | '|' => format!("${letter}$"),
        '−' => "$-$".to_owned(),
        '±' => r"$\pm$".to_owned(),
        _ => letter.into(),
    });
    let lines = rows.iter().map(|row| format!("{} \\\\\n", row.join(" & "))).collect_vec();
    format!(
        "% {}\n\\begin{{tabular}}{{l{}}}\n\\hline\n{}\\hline\n{}\\hline\n\\end{{tabular}}\n",
        summary_caption(summary),
        "r".repeat(rows[0].len() - 1),
        lines[0],
        lines[1..].concat()
    )
}
