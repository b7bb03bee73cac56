//! A lesson's TOML file. All of it is checked when it opens, so that no fault waits for the class.

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use serde::Deserialize;
use toml::Table;

use super::{
    SitesOf,
    claims::{Check, Quantity, check_no_quantity, quantities_in},
};
use crate::{
    experiment::{Action, Change, Edits, Experiment, Settings, Value, edit, edits_of, toml_table},
    spelling::excerpt,
    view::{Presentation, View},
};

const MOST_STEPS: usize = 100;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LessonFile {
    title: String,
    #[serde(default)]
    paper: String,
    #[serde(default)]
    closing: String,
    #[serde(default)]
    homework: bool,
    #[serde(default)]
    experiment: Table,
    step: Vec<Table>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct StepFile {
    title: String,
    view: Table,
    text: String,
    ask: String,
    choices: Vec<String>,
    answer: Option<usize>,
    button: String,
    from: Option<String>,
    name: Option<String>,
    change: Option<String>,
    explain: String,
    checks: Vec<String>,
    write: String,
    experiment: Option<Table>,
}

#[derive(Clone, Debug)]
pub struct Lesson {
    pub title: String,
    pub paper: String,
    pub closing: String,
    pub homework: bool,
    /// The file's text, for a page that carries it along.
    pub source: String,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub title: String,
    pub view: Edits,
    pub text: String,
    pub ask: String,
    pub choices: Vec<String>,
    /// Counts from 0.
    pub answer: Option<usize>,
    pub button: String,
    pub explain: String,
    pub checks: Vec<Check>,
    pub write: String,
    /// The runs before the learner's change, and after it.
    pub before: Experiment,
    pub after: Experiment,
    /// The name of the run that the change is made in a copy of.
    pub control: Option<String>,
    /// Whether the copy forks from its control part-way, and so is quickest made once the control is done.
    pub forks: bool,
}

/// What a TOML file holds.
#[derive(Debug)]
pub enum Document {
    Experiment(Experiment),
    Lesson(Lesson),
}

impl Document {
    pub fn parse(text: &str, sites_of: SitesOf) -> Result<Self> {
        Self::from_table(toml_table(text)?, text, sites_of)
    }

    fn from_table(table: Table, text: &str, sites_of: SitesOf) -> Result<Self> {
        let is_lesson =
            table.contains_key("title") || table.get("step").is_some_and(|step| step.is_array() || step.is_table());
        if is_lesson {
            let lesson = Lesson::from_table(table, text.to_owned())?;
            lesson.check(sites_of)?;
            Ok(Self::Lesson(lesson))
        } else {
            Experiment::from_table(table).map(Self::Experiment)
        }
    }

    /// Reads a file, and makes the paths in it relative to its folder.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn from_file(path: &std::path::Path, sites_of: SitesOf) -> Result<Self> {
        let file = std::fs::File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
        let bytes = crate::data::read_within_limit(std::io::Read::take(file, 16 << 20));
        let parse = |bytes: Vec<u8>| {
            let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
            let mut table = toml_table(&text)?;
            table.iter_mut().for_each(|(key, value)| find_own_data(key, value, &path.with_file_name("")));
            Self::from_table(table, &text, sites_of)
        };
        let mut document = bytes.and_then(parse).with_context(|| path.display().to_string())?;
        document.experiments().try_for_each(|experiment| experiment.place_beside(path))?;
        Ok(document)
    }

    pub fn experiments(&mut self) -> impl Iterator<Item = &mut Experiment> {
        let (own, steps) = match self {
            Self::Experiment(experiment) => (Some(experiment), &mut [][..]),
            Self::Lesson(lesson) => (None, &mut lesson.steps[..]),
        };
        own.into_iter().chain(steps.iter_mut().flat_map(Step::experiments))
    }

    /// The names of the files that it reads.
    pub fn files(&mut self) -> impl Iterator<Item = &mut String> {
        self.experiments().flat_map(Experiment::files)
    }

    /// Makes the edits in every run.
    pub fn edit(&mut self, edits: &Edits) -> Result<()> {
        self.experiments().try_for_each(|experiment| experiment.overridden(edits).map(|edited| *experiment = edited))
    }
}

/// Only a `data` that the file gives can mean the user's own, so this looks at the file and not at its settings.
#[cfg(not(target_arch = "wasm32"))]
fn find_own_data(key: &str, value: &mut toml::Value, folder: &std::path::Path) {
    match value {
        toml::Value::String(name) if key.eq_ignore_ascii_case("data") => {
            crate::experiment::prefer_own_data(name, folder)
        }
        toml::Value::Array(items) => items.iter_mut().for_each(|item| find_own_data(key, item, folder)),
        toml::Value::Table(table) => table.iter_mut().for_each(|(key, value)| find_own_data(key, value, folder)),
        _ => {}
    }
}

fn fields<T: serde::de::DeserializeOwned>(table: Table) -> Result<T> {
    table
        .try_into()
        .map_err(|error: toml::de::Error| anyhow::anyhow!("{}", error.to_string().split_whitespace().join(" ")))
}

impl Lesson {
    pub(super) fn from_table(table: Table, source: String) -> Result<Self> {
        let file: LessonFile =
            fields(table).context("a lesson has a `title`, and each of its steps starts with `[[step]]`")?;
        ensure!((1..=MOST_STEPS).contains(&file.step.len()), "a lesson has 1 to {MOST_STEPS} steps");
        [("title", &file.title), ("paper", &file.paper), ("closing", &file.closing)]
            .iter()
            .try_for_each(|(key, text)| check_no_quantity(key, text))?;
        let mut runs = Experiment::from_table(file.experiment).context("`[experiment]`")?;
        let mut steps = Vec::new();
        for (number, table) in (1..).zip(file.step) {
            let step =
                fields(table).and_then(|file| Step::new(file, runs)).with_context(|| format!("step {number}"))?;
            runs = step.after.clone();
            steps.push(step);
        }
        Ok(Self { title: file.title, paper: file.paper, closing: file.closing, homework: file.homework, source, steps })
    }

    /// Checks all that depends on the networks, but not on the data.
    fn check(&self, sites_of: SitesOf) -> Result<()> {
        (1..)
            .zip(&self.steps)
            .try_for_each(|(number, step)| step.check(sites_of).with_context(|| format!("step {number}")))
    }
}

impl Step {
    fn new(file: StepFile, earlier: Experiment) -> Result<Self> {
        let before = file.experiment.map_or(Ok(earlier), Experiment::from_table).context("`experiment`")?;
        let mut after = before.clone();
        let mut forks = false;
        let mut control_name = None;
        if let Some(change) = &file.change {
            let control =
                file.from.as_ref().map_or(Ok(&before.runs[0]), |name| named(&before, name)).context("`from`")?;
            let copy = changed(control, change).context("`change`")?;
            control_name = Some(control.name.clone());
            forks = copy.changes.len() > control.changes.len();
            after.runs.push(Settings {
                name: file.name.context("a `change` needs a `name` for the copy that takes it")?,
                ..copy
            });
        }
        after.expand()?;
        if let Some(run) = after.runs.iter().find(|run| run.is_endless()) {
            bail!("the run `{}` never ends; give it `steps` or `images`", run.name);
        }
        let mut view = edits_of(&file.view)?;
        if !file.view.contains_key("show") {
            view.push(edit("show", "proximity,statdiff,esm,training"));
        }
        let View { presentation, awaited_entry, .. } = View::default().edited(&view).context("`view`")?;
        ensure!(
            awaited_entry.is_none_or(|entry| entry < after.runs.len()),
            "`view`: `current`: this step has only {} runs",
            after.runs.len()
        );
        let texts = [
            ("title", &file.title),
            ("text", &file.text),
            ("ask", &file.ask),
            ("button", &file.button),
            ("write", &file.write),
        ];
        texts
            .into_iter()
            .chain(file.choices.iter().map(|choice| ("choices", choice)))
            .try_for_each(|(key, text)| check_no_quantity(key, text))?;
        ensure!(
            Presentation { show: Vec::new(), ..presentation } == View::default().presentation,
            "`view`: `hide`, `lock`, `theme` and `text_size` belong to the page or the link, not to a step"
        );
        let count = file.choices.len();
        ensure!(
            file.answer.is_none_or(|answer| (1..=count).contains(&answer)),
            "`answer` is the number of one of the {count} `choices`"
        );
        ensure!(count == 0 || !file.ask.is_empty(), "`choices` need a question in `ask`");
        let checks: Vec<Check> =
            file.checks.iter().map(|check| Check::parse(check)).try_collect().context("`checks`")?;
        let button = match (file.button.is_empty(), &file.change) {
            (false, _) => file.button,
            (true, Some(_)) => "Make the change in a copy".to_owned(),
            (true, None) => "Show the result".to_owned(),
        };
        let StepFile { title, text, ask, choices, explain, write, .. } = file;
        let answer = file.answer.map(|answer| answer - 1);
        let step = Self {
            title,
            view,
            text,
            ask,
            choices,
            answer,
            button,
            explain,
            checks,
            write,
            before,
            after,
            control: control_name,
            forks,
        };
        quantities_in(&step.explain).context("`explain`")?;
        step.quantities().iter().try_for_each(|quantity| named(&step.after, &quantity.run).map(|_| ()))?;
        Ok(step)
    }

    fn check(&self, sites_of: SitesOf) -> Result<()> {
        let depth = check_runs(&self.after, sites_of)?;
        ensure!(View::default().edited(&self.view)?.layer < depth, "`view`: `layer`: there are only {depth} layers");
        for quantity in self.quantities() {
            let specs = Experiment { runs: vec![named(&self.after, &quantity.run)?.clone()] }.expand()?;
            let outcomes = specs.iter().map(|spec| quantity.check(&spec.settings, sites_of));
            // In a sweep, it is the mean over the cells that have it.
            outcomes.reduce(Result::or).transpose().with_context(|| format!("`{{{quantity}}}`"))?;
        }
        Ok(())
    }

    pub fn experiments(&mut self) -> [&mut Experiment; 2] {
        [&mut self.before, &mut self.after]
    }

    /// All that its explanation and its checks measure.
    pub fn quantities(&self) -> Vec<Quantity> {
        let explained = quantities_in(&self.explain).unwrap_or_default().into_iter().map(|(_, quantity)| quantity);
        explained.chain(self.checks.iter().flat_map(Check::quantities).cloned()).unique().collect()
    }
}

/// Returns the most layers that a run has.
fn check_runs(experiment: &Experiment, sites_of: SitesOf) -> Result<usize> {
    let mut depth = 0;
    for spec in experiment.expand()? {
        let mut check = || {
            for settings in spec.settings.over_time() {
                ensure!(
                    settings.epochs.is_none(),
                    "a lesson's changes and numbers go by step, so give `steps` or `images`, not `epochs`"
                );
                depth = depth.max(sites_of(&settings)?.len());
            }
            let last = spec.settings.final_step();
            match spec.settings.changes.iter().find(|change| change.step > last) {
                Some(late) => {
                    bail!("the change `{}` would never happen, since the run ends at step {last}", late.show())
                }
                None => Ok(()),
            }
        };
        check().with_context(|| format!("run `{}`", spec.name))?;
    }
    Ok(depth)
}

fn named<'a>(experiment: &'a Experiment, name: &str) -> Result<&'a Settings> {
    experiment.runs.iter().find(|run| run.name == name).with_context(|| {
        format!(
            "no run is named `{}`; this step has {}",
            excerpt(name),
            experiment.runs.iter().map(|run| &run.name).join(", ")
        )
    })
}

/// `key=value` holds from the start, and `200: key=value` from that step on.
fn changed(control: &Settings, change: &str) -> Result<Settings> {
    if !change.trim_start().starts_with(|character: char| character.is_ascii_digit()) {
        let Action::Set(values) = Action::parse_any(change)? else {
            bail!("`recalibrate` needs its step, as in `200: recalibrate`")
        };
        return Ok(control.with(&values));
    }
    let changes = control.changes.iter().cloned().chain(Vec::<Change>::parse(change)?);
    Ok(Settings { changes: changes.sorted_by_key(|change| change.step).collect(), ..control.clone() })
}
