//! The app without a screen: a client, its lab, and a host that keeps what it is given.

use std::{
    cell::RefCell,
    collections::{HashMap, VecDeque},
    rc::Rc,
};

use normscope::{
    client::{Client, Field, Form, Host, Opening, Part, Picked, UserAction},
    experiment::Experiment,
    lab::{Lab, Library, Pacing, Request},
    lesson::Document,
    net::Architecture,
    view::Link,
};
use pollster::block_on;

use crate::support::*;

#[derive(Clone, Default)]
pub struct Machine {
    requests: Rc<RefCell<VecDeque<Request>>>,
    pub downloads: Rc<RefCell<HashMap<String, Vec<u8>>>>,
    pub storage: Rc<RefCell<HashMap<String, String>>>,
    tab: Rc<RefCell<HashMap<String, String>>>,
}

impl Machine {
    pub fn in_new_tab(&self) -> Self {
        Self { storage: self.storage.clone(), ..Self::default() }
    }
}

impl Host for Machine {
    fn send(&self, request: Request) {
        self.requests.borrow_mut().push_back(request);
    }

    fn save(&self, name: &str, bytes: &[u8]) -> anyhow::Result<()> {
        self.downloads.borrow_mut().insert(name.to_owned(), bytes.to_vec());
        Ok(())
    }

    fn choose(&self, _: bool) -> anyhow::Result<()> {
        Ok(())
    }

    fn cancel_reading(&self) {}

    fn keep_in_tab(&self, key: &str, text: &str) {
        self.tab.borrow_mut().insert(key.to_owned(), text.to_owned());
    }

    fn recall_in_tab(&self, key: &str) -> Option<String> {
        self.tab.borrow().get(key).cloned()
    }

    fn document(&self, name: &str) -> anyhow::Result<Document> {
        Document::from_file(name.as_ref(), Architecture::sites_of)
    }

    fn keep(&self, key: &str, text: &str) -> anyhow::Result<()> {
        self.storage.borrow_mut().insert(key.to_owned(), text.to_owned());
        Ok(())
    }

    fn recall(&self, key: &str) -> Option<String> {
        self.storage.borrow().get(key).cloned()
    }
}

pub struct User {
    pub client: Client,
    pub machine: Machine,
    pub lab: Lab,
}

impl User {
    pub fn on(machine: Machine, link: &str, fallback: Document) -> Self {
        let lab = Lab::new(cpu(), Library::from_disk(), Pacing::Together);
        let mut user = Self { client: Client::new(Box::new(machine.clone())), machine, lab };
        user.client.open(Opening::of_link(Link::parse(link).unwrap(), fallback, Vec::new(), false).unwrap());
        user.deliver();
        user
    }

    pub fn at(link: &str) -> Self {
        Self::on(Machine::default(), link, Document::Experiment(Experiment::default()))
    }

    /// Lets the lab answer all that was asked of it.
    pub fn deliver(&mut self) -> &mut Self {
        while let Some(request) = { self.machine.requests.borrow_mut().pop_front() } {
            block_on(self.lab.handle(request));
            while !self.lab.is_listening() {
                block_on(self.lab.tick());
            }
            self.client.receive(self.lab.take_events());
        }
        self
    }

    pub fn tick(&mut self) -> &mut Self {
        block_on(self.lab.tick());
        self.client.receive(self.lab.take_events());
        self.deliver()
    }

    pub fn wait(&mut self) -> &mut Self {
        while self.deliver().lab.is_busy() {
            self.tick();
        }
        self
    }

    pub fn handle(&mut self, action: UserAction) -> &mut Self {
        normscope::ui::handle(&mut self.client, action);
        self.deliver()
    }

    pub fn drop_files(&mut self, paths: &[&std::path::Path]) -> &mut Self {
        let outcome =
            self.client.open_files(&Picked::on_disk(&paths.iter().map(|path| path.to_path_buf()).collect::<Vec<_>>()));
        self.client.report(outcome);
        self.deliver()
    }

    pub fn download(&self, name: &str) -> Vec<u8> {
        self.machine.downloads.borrow()[name].clone()
    }

    fn forms(&self) -> Form {
        [normscope::client::lesson_form(&self.client), normscope::client::share_form(&self.client)]
            .into_iter()
            .flatten()
            .flatten()
            .collect()
    }

    /// The lesson and the Share panel as the web shows them.
    pub fn html(&self) -> String {
        self.forms().iter().map(Part::html).collect()
    }

    /// Presses the item with this label, and says whether it could be.
    pub fn try_press(&mut self, label: &str) -> bool {
        let in_part = |part: Part| match &part {
            Part::Choices(_, items) | Part::Toggles(_, items) | Part::Menu(_, items) | Part::Buttons(items) => {
                part.action(Some(items.iter().position(|item| item.label == label)?), String::new())
            }
            Part::Field { button: Some(button), .. } if button.label == label => Some(button.action.clone()),
            _ => None,
        };
        self.forms().into_iter().find_map(in_part).map(|action| self.handle(action)).is_some()
    }

    pub fn press(&mut self, label: &str) -> &mut Self {
        assert!(self.try_press(label), "`{label}` cannot be pressed in {}", self.html());
        self
    }

    pub fn write(&mut self, field: Field, text: &str) -> &mut Self {
        self.handle(UserAction::Type(field, text.to_owned()))
    }

    pub fn rows(&self) -> Rows {
        self.client
            .history
            .rows()
            .map(|row| (row.run.to_owned(), row.step, row.layer, row.metric, row.value.to_bits()))
            .collect()
    }
}
