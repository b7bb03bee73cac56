//! Which runs are on screen, at which moment, and in which colours.

use std::collections::BTreeSet;

use egui::Color32;
use itertools::Itertools;

use super::{Palette, grouped, words::describe_runs};
use crate::{
    experiment::{Change, Setting, Settings},
    norm::Norm,
    record::{Inspection, Metric, Moment, Probe, Record, RunId, RunInfo, RunRecord, Site},
};

/// More runs than this start hidden.
pub const READABLE_RUNS: usize = 6;

/// What the reader has chosen to look at.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Choices {
    /// The run that edits go to, and that plots of one run show.
    pub focus: Option<RunId>,
    /// The sweep's cell that was last opened, by its position among all the runs.
    pub cell: Option<usize>,
    /// Entries shown or hidden against the default.
    pub toggled: BTreeSet<usize>,
    /// A past moment, in images seen.
    pub scrub: Option<u64>,
    /// Plots by layer show the mean of the probes from this step on, once there are any.
    pub average_from: Option<u64>,
    /// Whether plots show the forms that estimation shift affects, because a lesson's text quotes those.
    pub in_test_mode: bool,
    pub hovered_layer: Option<u16>,
    /// A position in [`crate::record::Metric::ESM`]; the relative form unless chosen.
    pub esm_form: Option<usize>,
    pub esm_log: bool,
}

impl Choices {
    pub fn esm_form(&self) -> usize {
        self.esm_form.unwrap_or(2)
    }
}

#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub info: &'a RunInfo,
    pub history: &'a RunRecord,
    /// The probe of the chosen moment.
    pub probe: Option<&'a Probe>,
    /// Those of the chosen moment.
    pub settings: &'a Settings,
    pub sites: &'a [Site],
    /// The probes that plots by layer average: that one alone, unless more are asked for.
    pub window: &'a [Probe],
}

impl<'a> Member<'a> {
    fn new(info: &'a RunInfo, history: &'a RunRecord, choices: &Choices) -> Self {
        let probe = history.probe_at(choices.scrub);
        let all = &history.probes;
        let end = probe.map_or(0, |probe| all.partition_point(|other| other.turn <= probe.turn));
        let start = choices.average_from.map_or(end, |from| all.partition_point(|other| other.step < from));
        let past = probe.filter(|_| choices.scrub.is_some());
        Self {
            info,
            history,
            probe,
            settings: past.map_or(&info.settings, |probe| &probe.settings),
            sites: past.map_or(&info.sites, |probe| &probe.sites),
            window: &all[start.min(end.saturating_sub(1))..end],
        }
    }

    pub fn norms(&self) -> Vec<Norm> {
        self.sites.iter().map(|site| site.norm).collect()
    }

    /// The changes that had been taken by the chosen moment.
    pub fn changes(&self) -> impl Iterator<Item = &'a Change> + use<'a> {
        self.info.log.changes().take(self.probe.map_or(0, |probe| probe.changes))
    }
}

/// One run of the experiment, with all its seeds. A small sweep gives one for each cell, and a large or opened one just one.
pub struct Series<'a> {
    /// A fork goes by what sets it apart.
    pub name: String,
    pub difference: String,
    pub color: Color32,
    pub shown: bool,
    /// Its place among the series, which picks its marker.
    pub index: usize,
    pub members: Vec<Member<'a>>,
}

impl<'a> Series<'a> {
    pub fn lead(&self) -> Member<'a> {
        self.members[0]
    }

    pub fn entry(&self) -> usize {
        self.lead().info.entry
    }
}

pub struct ShownRuns<'a> {
    pub series: Vec<Series<'a>>,
    pub choices: Choices,
    pub palette: Palette,
    focus: usize,
    /// Where every step so far has had this many images, time is told in steps.
    pub images_per_step: Option<u64>,
}

impl<'a> ShownRuns<'a> {
    /// Absent until there is a run.
    pub fn new(history: &'a Record, choices: &Choices, palette: Palette) -> Option<Self> {
        let members = history.runs().map(|(info, history)| Member::new(info, history, choices));
        let entries =
            members.into_group_map_by(|member| member.info.entry).into_iter().sorted_by_key(|(entry, _)| *entry);
        let of_cells = |(_, members): (usize, Vec<Member<'a>>)| {
            let with_id = |id: Option<RunId>| members.iter().find(|member| Some(member.info.id) == id);
            let focused = with_id(choices.focus)
                .or(with_id(choices.cell.and_then(|cell| Some(history.roster.runs.get(cell)?.id))));
            let cell = &focused
                .or(members.iter().rfind(|member| member.probe.is_some() && member.info.status.trouble().is_none()))
                .unwrap_or(&members[0])
                .info
                .cell;
            let with_cell =
                |cell: &Vec<Setting>| members.iter().filter(|member| member.info.cell == *cell).copied().collect_vec();
            let cells = members.iter().unique_by(|member| &member.info.group).take(READABLE_RUNS + 1).collect_vec();
            let started = cells
                .iter()
                .filter(|member| member.probe.is_some())
                .map(|member| with_cell(&member.info.cell))
                .collect_vec();
            if focused.is_none() && cells.len() <= READABLE_RUNS && !started.is_empty() {
                started
            } else {
                vec![with_cell(cell)]
            }
        };
        let groups = entries.flat_map(of_cells).collect_vec();
        let leads = groups.iter().map(|members| members[0]).collect_vec();
        let focus =
            groups.iter().position(|members| members.iter().any(|member| Some(member.info.id) == choices.focus));
        let focus = focus.or((!groups.is_empty()).then_some(0))?;

        let mut taken = Vec::new();
        let mut spares = 0..;
        let mut series = Vec::new();
        for (index, (members, difference)) in groups.into_iter().zip(describe_runs(&leads)).enumerate() {
            let info = members[0].info;
            let entry = info.entry;
            let own_name = info.plain_name(history.roster.experiment.runs.len() == 1);
            let kind = info
                .sites
                .iter()
                .map(|site| site.norm.kind)
                .all_equal_value()
                .ok()
                .filter(|kind| !taken.contains(kind));
            taken.extend(kind);
            let is_telling = !difference.is_empty()
                && difference.len() <= 40
                && series.iter().all(|other: &Series<'_>| other.name != difference);
            series.push(Series {
                name: if info.settings.has_fork_name() && is_telling { difference.clone() } else { own_name },
                index,
                difference,
                color: kind.map_or_else(|| palette.spare(spares.next().unwrap_or(0)), |kind| palette.norm(kind)),
                shown: index == focus || (entry < READABLE_RUNS) != choices.toggled.contains(&entry),
                members,
            });
        }
        let steady = |series: &Series<'_>| {
            let Member { info, history, .. } = series.lead();
            let each = series.lead().info.settings.images_per_step();
            (history.now.images == history.now.step * each
                && info.log.marks().iter().all(|(change, images)| *images == change.step * each))
            .then_some(each)
        };
        let images_per_step = series.iter().filter(|series| series.shown).map(steady).all_equal_value().ok().flatten();
        Some(Self { series, choices: choices.clone(), palette, focus, images_per_step })
    }

    /// The activations of one of the focused run's layers, which are kept for the present moment only.
    pub fn inspection<'h>(&self, history: &'h Record, layer: u16) -> Option<&'h Inspection> {
        let (run, inspection) = history.inspection.as_ref().filter(|_| self.choices.scrub.is_none())?;
        (*run == self.focus().lead().info.id && inspection.layer == layer).then_some(inspection)
    }

    pub fn focus(&self) -> &Series<'a> {
        &self.series[self.focus]
    }

    pub fn shown(&self) -> impl Iterator<Item = &Series<'a>> {
        self.series.iter().filter(|series| series.shown)
    }

    /// With one run on screen, colour tells its layers' normalizers apart. With more, it tells the runs apart.
    pub fn is_comparison(&self) -> bool {
        self.shown().nth(1).is_some()
    }

    /// mIoU for accuracy where there are masks, and a metric's exact form unless a run on screen began in a lab of format 1, which has none.
    pub fn form_of(&self, metric: Metric) -> Metric {
        let metric = metric.for_task(self.focus().lead().info.has_masks);
        let mut firsts = self.shown().filter_map(|series| series.lead().history.probes.first());
        if !self.choices.in_test_mode && firsts.all(|probe| probe.form_of(metric) == metric.exact()) {
            metric.exact()
        } else {
            metric
        }
    }

    /// Whether a plot must say whose it is.
    pub fn names_runs(&self) -> bool {
        self.is_comparison() || !self.focus().lead().info.cell.is_empty()
    }

    /// The step of the moment that is looked back at, or else the focused run's present one.
    pub fn step(&self) -> u64 {
        let lead = self.focus().lead();
        self.choices.scrub.and(lead.probe).map_or(lead.history.now.step, |probe| probe.step)
    }

    /// What a picture says of its moment, in place of the screen's step counter.
    pub fn moment_note(&self) -> String {
        let probes = || self.shown().filter_map(|series| series.lead().probe);
        let when = match (
            probes().map(|probe| probe.step).all_equal_value(),
            probes().map(|probe| probe.images).minmax().into_option(),
        ) {
            (Ok(step), _) => format!("step {}", grouped(step)),
            (_, Some((least, most))) if least == most => format!("{} images seen", grouped(most)),
            (_, Some((least, most))) => format!("{} to {} images seen", grouped(least), grouped(most)),
            _ => return String::new(),
        };
        let seeds = self.shown().map(|series| series.members.len()).max().filter(|seeds| *seeds > 1);
        when + &seeds.map(|seeds| format!(", {seeds} seeds")).unwrap_or_default()
    }

    pub fn time(&self, moment: Moment) -> f64 {
        (if self.images_per_step.is_some() { moment.step } else { moment.images }) as f64
    }

    pub fn time_of_images(&self, images: u64) -> f64 {
        images as f64 / self.images_per_step.unwrap_or(1) as f64
    }

    pub fn images_at(&self, time: f64) -> u64 {
        time.round() as u64 * self.images_per_step.unwrap_or(1)
    }
}
