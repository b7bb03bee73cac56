//! The main controls and the current values as text, for those who cannot see or point at the canvas.

use itertools::Itertools;

use super::{
    Button, Client, Field, Form, Item, MAIN_KEYS, Menu, Part, Reading, Tone, UserAction, html::literally,
    verdict_buttons,
};
use crate::{
    experiment::{Action, Key, edit},
    findings::{self, everywhere, findings, with_layer},
    norm::{CATALOG, Norm},
    plots::{Member, Series, ShownRuns, grouped, model_table, number},
    record::{Metric, Probe},
    view::{Control, Panel},
};

/// Longer lists would slow the page. The `norm` key still reaches every layer, and the metrics' file every row.
const MOST_ROWS: usize = 64;
const BY_LAYER: [Metric; 6] = [
    Metric::ProximityExact,
    Metric::DeadFractionExact,
    Metric::StatDiffExact,
    Metric::EsmRelative,
    Metric::EsmSigma,
    Metric::SnMeanBn,
];

pub fn text_panel(client: &Client) -> Form {
    let close = client.shows_text.then(|| Item::new("Close", UserAction::ShowText(false)));
    let buttons = Button::ALL.into_iter().filter_map(|button| button.item(client)).chain(close);
    let mut form = vec![Part::Heading("Controls and values".to_owned()), Part::Buttons(buttons.collect())];
    for menu in
        Menu::ALL.into_iter().filter(|menu| menu.is_offered(client) && !client.view.presentation.locks(Control::Menus))
    {
        form.push(Part::Menu(
            menu.title().to_owned(),
            menu.groups(client).into_iter().flat_map(|group| group.items).collect(),
        ));
    }
    if let Some(shown) = &client.shown() {
        form.extend(settings(client, shown));
        form.extend(values(client, shown));
    }
    let messages = &client.messages;
    let stopped = client.history.roster.runs.iter().filter(|run| run.cell.is_empty());
    let stopped = stopped.filter_map(|run| Some(format!("“{}” {}.", run.name, run.status.trouble()?))).take(MOST_ROWS);
    let texts =
        [&client.history.fatal, &messages.error, &messages.notice].into_iter().flatten().cloned().chain(stopped);
    form.extend(texts.map(|message| Part::Callout(Tone::Warning, super::plain_words(&message))));
    form.extend(
        messages.code.clone().map(|code| Part::Snippet("To make that change, run this in Python".to_owned(), code)),
    );
    form.extend(messages.awaits_file().then(|| Part::Buttons(messages.file_request())));
    if let Some(Reading { name, share, .. }) = messages.reading() {
        form.push(Part::Progress(format!("Reading {name}"), *share));
        form.push(Part::Buttons(vec![Item::new("Cancel reading", UserAction::CancelReading)]));
    }
    form
}

fn settings(client: &Client, shown: &ShownRuns<'_>) -> Form {
    let lead = shown.focus().lead();
    let presentation = &client.view.presentation;
    let mut form = Form::new();
    if shown.series.len() > 1 && !presentation.locks(Control::Runs) {
        let run = |series: &Series<'_>| {
            Item::new(&series.name, UserAction::View(vec![edit("current", series.entry() + 1)]))
                .on(series.entry() == lead.info.entry)
        };
        form.push(Part::Select("Run".to_owned(), shown.series.iter().map(run).collect()));
    }
    if shown.choices.scrub.is_some() {
        form.push(Part::Buttons(vec![Item::new("Back to now", UserAction::View(vec![edit("scrub", "")]))]));
    }
    let panels = client.view.panels();
    if let Some(verdict) = client.verdict().filter(|_| client.comparison().is_some() || panels.contains(&Panel::Flow)) {
        // A callout is announced, and the evidence would be announced anew at every probe.
        let tone = if verdict.is_better == Some(false) { Tone::Warning } else { Tone::Good };
        form.extend(
            client.comparison().map(|_| Part::Callout(tone, format!("{} {}", verdict.headline, verdict.outcome))),
        );
        form.extend(client.comparison().map(|_| Part::Note(literally(&verdict.evidence))));
        form.push(Part::Buttons(verdict_buttons(client, &verdict)));
    }
    if !panels.contains(&Panel::Network) && !panels.contains(&Panel::Flow) {
        return form;
    }
    if !presentation.hides(Key::Norm) {
        form.extend(normalizers(lead, client.may_change(Key::Norm)));
    }
    for control in MAIN_KEYS.iter().filter(|control| !presentation.hides(control.key)) {
        form.push(Part::Select(
            control.label.to_owned(),
            control.options(client, Some(&lead.settings.get(control.key))),
        ));
    }
    if !presentation.locks(Control::Settings) {
        form.push(Part::Field {
            label: "Any keys, as in stat_momentum=0.5, or recalibrate".to_owned(),
            field: Field::Keys,
            text: client.typed_keys.clone(),
            button: Some(Item::new("Apply", UserAction::ApplyKeys)),
        });
    }
    form
}

fn normalizers(run: Member<'_>, enabled: bool) -> Form {
    let select = |label: String, current: Option<Norm>, action: &dyn Fn(Norm) -> Action| {
        let norms = CATALOG.iter().map(|entry| Norm::from(entry.kind)).chain(current).unique();
        let item = |norm: Norm| {
            Item::new(norm.label(), UserAction::Act(action(norm))).on(Some(norm) == current).enabled(enabled)
        };
        Part::Select(label, norms.map(item).collect())
    };
    let all =
        select("Normalizer of all layers".to_owned(), run.norms().into_iter().all_equal_value().ok(), &everywhere);
    let each = (1..).zip(run.sites).filter(|_| run.sites.len() <= MOST_ROWS).map(|(number, site)| {
        select(format!("Normalizer of layer {number}"), Some(site.norm), &|norm| with_layer(run.info, number, norm))
    });
    [all].into_iter().chain(each).collect()
}

fn written(probe: Option<&Probe>, layer: Option<u16>, metric: Metric) -> String {
    match probe.and_then(|probe| probe.value(layer, probe.form_of(metric))) {
        Some(share) if metric.is_share() => format!("{:.1}%", 100.0 * share),
        Some(value) => number(value.into()),
        None => "none".to_owned(),
    }
}

fn table(caption: String, head: Vec<String>, rows: impl Iterator<Item = Vec<String>>) -> Part {
    Part::Table(caption, [head].into_iter().chain(rows.take(MOST_ROWS)).collect())
}

fn list(sentences: impl IntoIterator<Item = String>) -> Part {
    Part::Markdown(sentences.into_iter().map(|sentence| format!("- {}\n", literally(&sentence))).join(""))
}

fn values(client: &Client, shown: &ShownRuns<'_>) -> Form {
    let lead = shown.focus().lead();
    let step_of = |probe: Option<&Probe>| grouped(probe.map_or(0, |probe| probe.step));
    let runs = shown.series.iter().map(|series| {
        let probe = series.lead().probe;
        let [loss, accuracy] = [Metric::TestLoss, Metric::TestAccuracy].map(|metric| written(probe, None, metric));
        vec![
            series.name.clone(),
            step_of(probe),
            loss,
            accuracy,
            grouped(probe.map_or(0, |probe| probe.probe_size) as u64),
        ]
    });
    let layers = (1..).zip(lead.sites).map(|(layer, site)| {
        [if lead.info.is_own_model { site.name.clone() } else { layer.to_string() }, site.norm.label()]
            .into_iter()
            .chain(BY_LAYER.map(|metric| written(lead.probe, Some(layer), metric)))
            .collect()
    });
    let mut form = vec![
        table(
            "Runs".to_owned(),
            ["run", "step", "test loss", &shown.form_of(Metric::TestAccuracy).label(), "probe images"]
                .map(str::to_owned)
                .into(),
            runs,
        ),
        table(
            format!("Layers of {} at step {}", shown.focus().name, step_of(lead.probe)),
            ["layer", "normalizer"].map(str::to_owned).into_iter().chain(BY_LAYER.map(Metric::label)).collect(),
            layers,
        ),
    ];
    let found = lead
        .probe
        .filter(|_| client.view.panels().iter().any(|panel| matches!(panel, Panel::Findings | Panel::Flow)))
        .map(|probe| findings(lead.info, probe));
    form.push(list(found.into_iter().flatten().map(|finding| finding.text)));
    if let Some(preview) = client.history.preview(lead.settings) {
        form.push(Part::Note(literally(&format!("Data: {} {}", preview.summary(), preview.notes.join(" ")))));
    }
    if let Some(model) = &client.history.model {
        form.push(list(findings::model::faults(model)));
        let rows = model_table(model, false, client.view.model_sort).into_iter().take(4 * MOST_ROWS);
        form.push(Part::Table(format!("{}: {}", model.name, findings::model::size(model)), rows.collect()));
    }
    form
}
