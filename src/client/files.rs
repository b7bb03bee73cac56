//! Opening the files that the user hands over, and asking for those that an experiment or a lab needs.

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::{Awaited, Client, FileKind, FollowUp, Opening, Picked};
use crate::{
    data::{DROPPED, dropped_name, file_name},
    experiment::{Action, Experiment, Key, Setting, Settings, is_built_in},
    lab::Command,
    lesson::Document,
    model::{Checkpoints, Model},
    view::{Control, Page},
};

impl Client {
    /// Opens what was dropped or chosen together.
    pub fn open_files(&mut self, files: &[Picked]) -> Result<()> {
        let [documents, labs, models, data] = [FileKind::Document, FileKind::Lab, FileKind::Model, FileKind::Data]
            .map(|kind| files.iter().filter(|file| file.kind == kind).map(|file| file.name.clone()).collect_vec());
        ensure!(documents.len() + labs.len() < 2, "open one experiment, lesson or saved lab at a time");
        ensure!(!self.view.presentation.locks(Control::Menus), "this page does not open files");
        // The host reads records itself, since they grow.
        if files.iter().all(|file| file.kind == FileKind::Record) {
            return Ok(());
        }
        self.close_records();
        let given_for =
            |awaited: &Awaited| if FileKind::of(&awaited.file) == FileKind::Model { &models } else { &data }.first();
        if let Some(name) = documents.first() {
            let mut document = self.host.document(name)?;
            for wanted in document.files() {
                if let Some(given) = files.iter().find(|file| file_name(&file.name) == file_name(wanted)) {
                    wanted.clone_from(&given.name);
                }
            }
            self.open(Opening::of(document).at(Some(name.clone())));
        } else if let Some(name) = labs.first() {
            self.open(Opening::of_lab(name.clone(), data));
        } else if let Some((given, awaited)) = self
            .messages
            .awaited
            .as_ref()
            .and_then(given_for)
            .and_then(|given| Some((given, self.messages.awaited.take()?)))
        {
            self.open(awaited.opening.with_file(&awaited.file, given));
        } else {
            ensure!(models.len() <= 2, "open one checkpoint, or two of one model");
            if !models.is_empty() && data.is_empty() && self.is_idle() {
                self.open(Opening::of(Document::Experiment(Experiment::default())).paused());
            }
            data.into_iter().try_for_each(|name| self.open_data(name))?;
            if !models.is_empty() {
                self.send(Command::ReadModels(models));
            }
        }
        Ok(())
    }

    /// Whether nothing is open, and nothing is on its way.
    fn is_idle(&self) -> bool {
        self.history.roster.runs.is_empty() && !self.requests.is_opening()
    }

    fn open_data(&mut self, name: String) -> Result<()> {
        ensure!(!self.view.presentation.locks(Key::Data), "the data set is locked on this page");
        let data = Setting::Data(name);
        if self.is_idle() {
            self.open(Opening::of(Document::Experiment(Experiment { runs: vec![Settings::default().with(&[data])] })));
        } else {
            self.send_then(Command::Act { entry: None, action: data.into() }, FollowUp::TurnTo(Page::Data));
        }
        Ok(())
    }

    /// A second checkpoint of the model on show is compared with it. Our own weights also open as a run.
    pub(super) fn take_models(&mut self, models: Vec<Model>) -> Result<()> {
        let mut models = models.into_iter();
        let (Some(model), second) = (models.next(), models.next()) else { return Ok(()) };
        let start = second.is_none().then(|| self.starting_from(&model)).transpose()?.flatten();
        let earlier =
            self.checkpoints.as_ref().map(|shown| &shown.model).filter(|earlier| earlier.layers != model.layers);
        let checkpoints = match (second, earlier) {
            (Some(second), _) => Checkpoints::of_two(model, second)?,
            (None, None) => Checkpoints { model, truth: None },
            (None, Some(earlier)) => Checkpoints::of_two(earlier.clone(), model.clone()).unwrap_or_else(|error| {
                if start.is_none() && earlier.network.is_none() {
                    self.messages.notice = Some(format!("The new checkpoint is shown alone, because {error}."));
                }
                Checkpoints { model, truth: None }
            }),
        };
        self.show_checkpoints(Some(checkpoints).filter(|checkpoints| !checkpoints.model.layers.is_empty()));
        let has_trained = self.history.most_images() > 0;
        match start {
            Some(run) if has_trained => {
                // Paused, so that the first numbers on screen are those of the weights as they were saved.
                self.send(Command::Pause);
                self.send_then(
                    Command::Add(Box::new(Settings { name: "weights".to_owned(), ..run })),
                    FollowUp::FocusNewest,
                );
            }
            Some(run) => _ = self.open(Opening::of(Document::Experiment(Experiment { runs: vec![run] })).paused()),
            None => self.view.turn_to(Page::Model),
        }
        Ok(())
    }

    /// The run that these weights are, if they are ours and the page allows it.
    fn starting_from(&mut self, model: &Model) -> Result<Option<Settings>> {
        let (Some(network), Some(shown)) = (&model.network, self.shown()) else { return Ok(None) };
        let now = Settings {
            changes: Vec::new(),
            sweep: Vec::new(),
            seeds: 1,
            ..Settings::clone(&shown.focus().lead().info.settings)
        };
        let mut run = Settings { init: Some(model.path.clone()), ..now.with(network) };
        if !is_built_in(&now.data) {
            // The user has chosen this data, perhaps to fine-tune on. The lab says so if it is other data.
            run.data = now.data.clone();
            run.image_size = now.image_size;
            run.train_size = now.train_size;
        } else if !is_built_in(&run.data) && model.path.starts_with(DROPPED) {
            run.data = dropped_name(&run.data);
        }
        // A run beside a lesson's would stand in its way.
        if self.lesson.course.is_some() || !self.view.presentation.allows(&Action::Set(run.differences_from(&now))) {
            return Ok(None);
        }
        if network.is_empty() {
            self.messages.notice =
                Some(format!("{} does not record its normalizers. It has opened under those on screen.", model.name));
        }
        Ok(Some(run))
    }
}
