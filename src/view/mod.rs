//! What the reader is looking at, apart from any way of drawing it, and the link that holds it all.

mod keys;
mod link;
mod panels;
mod scenes;

pub use keys::VIEW_KEYS;
pub use link::Link;
pub use panels::{CONTROLS, Control, Name, Panel, panel_names};
pub use scenes::{SCENES, Scene};

use crate::{
    experiment::{Action, Value, choice},
    lab::{Command, History},
    plots::Choices,
};

choice!(Page {
    Overview = "overview",
    Details = "diagnosis",
    Layer = "layer",
    Sweep = "sweep",
    Data = "data",
    Model = "model",
    Lesson = "lesson",
});
choice!(Theme { Auto = "auto", Light = "light", Dark = "dark" });
choice!(TextSize { Normal = "normal", Large = "large" });

impl TextSize {
    pub fn other(self) -> Self {
        if self == Self::Large { Self::Normal } else { Self::Large }
    }
}

/// How the author of a link or a page presents the app. It outlasts any one experiment.
#[derive(Clone, Debug, PartialEq)]
pub struct Staging {
    /// Empty for the whole app, with its tabs.
    pub show: Vec<Panel>,
    pub hide: Vec<Control>,
    pub lock: Vec<Control>,
    pub theme: Theme,
    pub text_size: TextSize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct View {
    pub staging: Staging,
    pub choices: Choices,
    pub page: Page,
    /// What the lesson's step shows, on [`Page::Lesson`].
    pub lesson_panels: Vec<Panel>,
    /// The inspector's layer, channel and image, all from 0.
    pub layer: usize,
    pub channel: usize,
    pub image: usize,
    pub focused_entry: usize,
    pub edits_all_runs: bool,
    /// An entry to focus as soon as it is there.
    pub awaited_entry: Option<usize>,
    pub sweep_metric: usize,
    pub sweep_as_map: Option<bool>,
    /// The column that a checkpoint's table is sorted by.
    pub model_sort: &'static str,
}

impl Default for View {
    fn default() -> Self {
        Self {
            staging: Staging {
                show: Vec::new(),
                hide: Vec::new(),
                lock: Vec::new(),
                theme: Theme::Auto,
                text_size: TextSize::Normal,
            },
            choices: Choices::default(),
            page: Page::Overview,
            lesson_panels: Vec::new(),
            layer: 0,
            channel: 0,
            image: 0,
            focused_entry: 0,
            edits_all_runs: false,
            awaited_entry: None,
            sweep_metric: 0,
            sweep_as_map: None,
            model_sort: "layer",
        }
    }
}

impl Staging {
    pub fn hides(&self, control: &str) -> bool {
        self.hide.iter().any(|hidden| hidden.covers(control))
    }

    /// A hidden control is locked too, so that no shortcut or suggestion reaches it.
    pub fn locks(&self, control: &str) -> bool {
        self.hides(control) || self.lock.iter().any(|locked| locked.covers(control))
    }

    pub fn allows(&self, action: &Action) -> bool {
        match action {
            Action::Set(edits) => !edits.iter().any(|(key, _)| self.locks(key)),
            Action::Recalibrate => !self.locks("settings"),
        }
    }

    /// The control that would have to be free for the reader to give this command, if it is not.
    pub fn obstacle(&self, command: &Command) -> Option<&'static str> {
        let control = match command {
            Command::Act { action, .. } | Command::Fork { action: Some(action), .. } if !self.allows(action) => {
                return Some("that setting");
            }
            Command::Fork { .. } | Command::Undo | Command::Remove { .. } => "fork",
            Command::Play | Command::Pause | Command::Step(_) | Command::Reset => "transport",
            _ => return None,
        };
        self.locks(control).then_some(control)
    }
}

impl View {
    /// Keeps the choices pointing at runs and layers that exist.
    pub fn follow(&mut self, history: &History) {
        let runs = &history.roster.runs;
        // A sweep that is not focused is shown by its cell in training.
        let lead_of = |entry: usize| runs.iter().find(|run| run.entry == entry && (entry > 0 || run.cell.is_empty()));
        if let Some(entry) = self.awaited_entry.take_if(|entry| runs.iter().any(|run| run.entry == *entry)) {
            (self.choices.focus, self.focused_entry) = (None, entry);
        }
        // A run that starts again has a new id.
        let focus = runs.iter().find(|run| Some(run.id) == self.choices.focus).or(lead_of(self.focused_entry));
        (self.choices.focus, self.focused_entry) = (focus.map(|run| run.id), focus.map_or(0, |run| run.entry));
        if let Some(run) = focus.or(runs.first()) {
            self.layer = self.layer.min(run.norms.len().saturating_sub(1));
        }
        // A link may look back from a moment that its replay has yet to reach.
        let reached = history.most_images();
        self.choices.scrub.take_if(|images| (1..=*images).contains(&reached) && !history.roster.playing);
    }
}
