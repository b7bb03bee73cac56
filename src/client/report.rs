//! A learner's report: one HTML file with no script in it.

use itertools::Itertools;

use super::{Client, Part, html::literally, lesson_form::result};
use crate::{export::escape, lesson::Course};

const STYLE: &str = "body{max-width:55rem;margin:2rem auto;padding:0 1rem;font:16px/1.5 system-ui,sans-serif;color:#1c2330;background:#fff}\
h2{margin-top:2.5rem;border-top:1px solid #e1e4e9;padding-top:1rem}img{width:100%}code,a{overflow-wrap:anywhere}data{font-weight:600}\
blockquote{margin:0;padding:.5rem 1rem;background:#f3f4f6;white-space:pre-wrap}.note{color:#5f6878;font-size:14px}\
caption,th{text-align:left}caption{font-weight:600}th[scope=row]{font-weight:400}td,th{padding:2px 1.5rem 2px 0}";

pub(super) fn lesson_report(client: &Client) -> Option<String> {
    let course = client.lesson.course.as_ref()?;
    let lesson = &course.lesson;
    let progress = &course.progress;
    let title = escape(&course.lesson.title);
    let mut body = vec![format!("<h1>{title}</h1>")];
    if lesson.homework {
        body.push(format!(
            "<p>By <strong>{}</strong>, whose seed is {}{}.</p>",
            escape(&progress.name),
            Course::seed_for(course.seed_name()),
            progress
                .first_name
                .as_ref()
                .map(|first| format!(", from the name as first typed: {}", escape(first)))
                .unwrap_or_default()
        ));
    }
    body.push(Part::Note(lesson.paper.clone()).html());
    for (number, (step, record)) in (1..).zip(lesson.steps.iter().zip(&progress.records)) {
        let prediction = record
            .prediction
            .and_then(|choice| step.choices.get(choice))
            .map_or("none".to_owned(), |choice| literally(choice));
        let mut parts = vec![Part::Heading(format!("{number}. {}", step.title))];
        parts.extend(
            (!step.ask.is_empty())
                .then(|| Part::Markdown(format!("{}\n\n**Prediction:** {prediction}", literally(&step.ask)))),
        );
        let not_done = || vec![Part::Markdown("This step was not done.".to_owned())];
        parts.extend(record.outcome.as_ref().map_or_else(not_done, |outcome| result(course, step, record, outcome)));
        body.extend(parts.iter().map(Part::html));
        let Some(outcome) = &record.outcome else { continue };
        if lesson.homework {
            body.push(format!(
                "<p><strong>{}</strong></p><blockquote>{}</blockquote>",
                escape(&step.write),
                escape(&record.written)
            ));
        }
        // As a picture, an SVG can run no script, whatever was done to it in storage.
        let encoded = |svg: &String| form_urlencoded::byte_serialize(svg.as_bytes()).join("").replace('+', "%20");
        body.extend(
            outcome
                .plots
                .iter()
                .map(|svg| format!(r#"<img alt="A plot of step {number}" src="data:image/svg+xml,{}">"#, encoded(svg))),
        );
        let link = escape(&format!(
            "{}#{}",
            client.host.site().map(|site| site + "index.html").unwrap_or_default(),
            outcome.link
        ));
        let anchor =
            client.host.site().map(|_| format!(r#"<a href="{link}">Open these runs</a>. "#)).unwrap_or_default();
        body.push(format!(
            r#"<p class="note">{anchor}To rerun them: <code>normscope run "{link}" --out step-{number}</code></p>"#
        ));
    }
    let body = body.join("\n");
    Some(format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>{STYLE}</style>
{body}
</html>
"#
    ))
}
