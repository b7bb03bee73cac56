//! The Share panel.

use itertools::Itertools;

use super::{Client, Export, FileKind, Form, Item, Part, Sharing, Tone, UserAction};
use crate::{
    data::DROPPED,
    experiment::{LONGEST_LINK, Value},
    export::escape,
    view::{Control, Panel, TextSize, Theme},
};

const PANELS: [Panel; 8] = [
    Panel::Network,
    Panel::Proximity,
    Panel::StatDiff,
    Panel::Esm,
    Panel::Switch,
    Panel::Training,
    Panel::Inspector,
    Panel::Findings,
];

const ELEMENT_NEEDS: &str = "On another site, the element works only if the app's host sends `Access-Control-Allow-Origin: *`. \
    A content security policy must allow that host under `script-src`, `connect-src` and `worker-src`, with `'wasm-unsafe-eval'` for scripts and `blob:` for workers.";

fn toggled<T: PartialEq + Clone>(list: &[T], item: T) -> Vec<T> {
    if list.contains(&item) {
        list.iter().filter(|own| **own != item).cloned().collect()
    } else {
        [list, &[item]].concat()
    }
}

pub fn share_form(client: &Client) -> Option<Form> {
    let sharing = client.sharing.as_ref()?;
    let mut form = vec![Part::Heading("Share".to_owned())];
    form.extend(share_options(client, sharing));
    let fragment = client.shared_link(sharing).fragment();
    let site = client.host.site();
    let is_local = |address: &String| {
        address.starts_with(DROPPED) || (site.is_none() && FileKind::of(address) == FileKind::Document)
    };
    if sharing.as_lesson && client.lesson.address.as_ref().is_none_or(is_local) {
        let advice = "This lesson came from a file on your machine, which a link cannot hold. Put the file beside the web app, or download it from there as one HTML file.";
        form.push(Part::Callout(Tone::Warning, advice.to_owned()));
    } else if fragment.len() > LONGEST_LINK {
        form.push(Part::Callout(
            Tone::Warning,
            "There are too many changes for a link. Save the whole lab from the File menu.".to_owned(),
        ));
    } else {
        let folder = site.clone().unwrap_or("normscope/".to_owned());
        let page = format!("{folder}index.html#{fragment}");
        let script = escape(&format!("{folder}normscope.js"));
        let frame = format!(
            r#"<iframe src="{}" title="normscope" width="100%" height="720" style="border: 0"></iframe>"#,
            escape(&page)
        );
        let element = format!(
            "<script type=\"module\" src=\"{script}\"></script>\n<norm-scope link=\"{}\" autoplay><a href=\"{}\">Open normscope</a></norm-scope>",
            escape(&fragment),
            escape(&page)
        );
        form.extend([
            Part::Snippet("Link".to_owned(), page),
            Part::Snippet("In an iframe, on any site".to_owned(), frame),
            Part::Snippet("As an element, on the app's own site".to_owned(), element),
            Part::Note(ELEMENT_NEEDS.to_owned()),
        ]);
        let files = client.located().files().map(|name| name.clone()).collect_vec();
        if files.iter().chain(&client.lesson.address).any(|name| name.contains("://")) {
            let advice = "Its files are on another site than the app, so only the element on that site, or the HTML file, will find them.";
            form.push(Part::Callout(Tone::Warning, advice.to_owned()));
        }
        let replays = "It replays the changes that you made. On another machine the digits drift.";
        let mut notes = Vec::from_iter((!sharing.as_lesson).then_some(replays));
        notes.extend(site.is_none().then_some("Put the address of your copy of the web app in place of `normscope/`."));
        notes.extend(files.first().map(|_| "It names your data or weights, but does not hold them."));
        form.push(Part::Note(notes.join(" ")));
    }
    let page =
        cfg!(target_arch = "wasm32").then(|| Item::new("Download as one HTML file", UserAction::Save(Export::Page)));
    form.push(Part::Buttons(page.into_iter().chain([Item::new("Close", UserAction::Share(None)).on(true)]).collect()));
    Some(form)
}

fn share_options(client: &Client, sharing: &Sharing) -> Form {
    let with = |label: &str, on: bool, change: &dyn Fn(&mut Sharing)| {
        let mut changed = sharing.clone();
        change(&mut changed);
        Item::new(label, UserAction::Share(Some(changed))).on(on)
    };
    let presentation = &sharing.presentation;
    let mut options = Vec::from_iter(
        client
            .lesson
            .course
            .as_ref()
            .map(|_| with("The lesson, not only these runs", sharing.as_lesson, &|own| own.as_lesson ^= true)),
    );
    options.push(match sharing.as_lesson {
        true => with("As homework", sharing.as_homework, &|own| own.as_homework ^= true),
        false => with("Stop where I am now", sharing.stops, &|own| own.stops ^= true),
    });
    let settings = Control::Settings;
    let toolbar = Control::Toolbar;
    options.extend([
        with("Lock the settings", presentation.lock.contains(&settings), &|own| {
            own.presentation.lock = toggled(&presentation.lock, settings)
        }),
        with("Hide the toolbar", presentation.hide.contains(&toolbar), &|own| {
            own.presentation.hide = toggled(&presentation.hide, toolbar)
        }),
        with("Large text", presentation.text_size == TextSize::Large, &|own| {
            own.presentation.text_size = presentation.text_size.other()
        }),
    ]);
    let panel = |panel: Panel| {
        with(&panel.show(), presentation.show.contains(&panel), &|own| {
            own.presentation.show = toggled(&presentation.show, panel)
        })
    };
    let theme =
        |theme: &Theme| with(&theme.show(), presentation.theme == *theme, &|own| own.presentation.theme = *theme);
    let panels = (!sharing.as_lesson).then(|| Part::Toggles("Only these panels".to_owned(), PANELS.map(panel).into()));
    let themes = Part::Select("Theme".to_owned(), Theme::ALL.iter().map(theme).collect());
    [Part::Toggles("Options".to_owned(), options)].into_iter().chain(panels).chain([themes]).collect()
}
