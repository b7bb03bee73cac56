//! CSV with a label column and a column for each pixel.

use std::cell::LazyCell;

use anyhow::{Context, Result, bail, ensure};
use csv::{ReaderBuilder, StringRecord};
use itertools::Itertools;
use ndarray::Array4;
use unicode_normalization::UnicodeNormalization;

use super::{
    Found, Part, Role, by_role,
    decimals::{self, decimal_mark, is_ambiguous},
    role_of, some_of, test_or_validation,
};
use crate::{
    data::{Files, Pixels, Progress, files::check_size},
    spelling::{excerpt, fold},
};

pub const LABEL_HEADINGS: [&str; 9] =
    ["label", "labels", "class", "target", "y", "category", "digit", "character", "letter"];
/// Columns of row numbers, as pandas and R write them.
pub const INDEX_HEADINGS: [&str; 5] = ["", "id", "index", "unnamed:0", "imageid"];
/// A row of fewer cells than this, above the table, is a title.
const LEAST_CELLS: usize = 5;

pub fn is_table(name: &str) -> bool {
    [".csv", ".tsv"].iter().any(|extension| name.trim_end_matches(".gz").ends_with(extension))
}

pub fn is_in(files: &Files) -> bool {
    !files.named(is_table).is_empty()
}

pub fn read(files: &mut Files) -> Result<Found> {
    // Downloads often hold a file twice. The second is reported as not used.
    let places =
        files.named(is_table).into_iter().unique_by(|place| (files.entries[*place].name(), files.entries[*place].size));
    let places = places.collect_vec();
    let mut notes = Vec::new();
    let named = places.iter().filter_map(|place| Some((role_of(files.entries[*place].name())?, *place)));
    let roles = if places.len() == 1 { vec![(Role::Train, places[0])] } else { named.collect() };
    let [train, test, validation] = by_role(roles);
    let paths = places.iter().map(|place| files.entries[*place].path.as_str()).collect_vec();
    ensure!(
        train.len() == 1 && test.len() <= 1 && (validation.len() <= 1 || !test.is_empty()),
        "of {}, it is not clear which is for training; give one file, or name them train.csv and test.csv",
        some_of(&paths)
    );
    let unlabelled = "there is a column for each pixel but none for the label; add one, headed `label`";
    let progress = files.progress.clone();
    let train = files.parse(train[0], |bytes| parse(&bytes, &progress, &mut notes)?.context(unlabelled))?;
    let mut labelled = |places: &[usize], notes: &mut Vec<String>| {
        let Some(place) = places.first() else { return Ok(None) };
        let part = files.parse(*place, |bytes| parse(&bytes, &progress, notes))?;
        notes.extend(
            part.is_none().then(|| format!("{} has no labels, so it is not used.", files.entries[*place].path)),
        );
        Ok(part)
    };
    let test = test_or_validation(labelled(&test, &mut notes)?, &mut notes, |notes| labelled(&validation, notes))?;
    notes.dedup();
    Ok(Found { notes, ..Found::new(train, test) })
}

/// For telling numbers from words, where the decimal mark does not matter.
fn number(cell: &str) -> Option<f32> {
    decimals::number(cell, '.').map(|number| number as f32)
}

/// The line that a row starts on. The reader's own count is off after a blank line, and knows only one kind of line end.
fn line_of(row: &StringRecord, text: &str) -> usize {
    let start = row.position().map_or(0, |place| place.byte() as usize);
    let before = &text[..text.len() - text[start..].trim_start_matches(['\r', '\n']).len()];
    1 + before.matches(['\r', '\n']).count() - before.matches("\r\n").count()
}

fn filled(record: &StringRecord) -> usize {
    record.iter().filter(|cell| !cell.trim().is_empty()).count()
}

fn is_blank(record: &StringRecord) -> bool {
    record.iter().all(|cell| cell.trim().is_empty())
}

/// A spreadsheet may write the label 3 as `3.0` or `3,0`.
pub fn class_name(cell: &str) -> String {
    let is_grouped = cell.contains(',') && is_ambiguous(cell);
    let whole = cell.replace(',', ".").parse::<f64>().ok().filter(|number| number.fract() == 0.0 && !is_grouped);
    whole.map_or_else(|| cell.nfkc().collect(), |number| number.to_string())
}

/// The side and the channels of a square image of so many values.
fn square(values: usize) -> Option<(usize, usize)> {
    let fits = |channels: usize| Some(((values / channels).isqrt(), channels));
    [1, 3].into_iter().filter_map(fits).find(|(side, channels)| *side > 1 && side * side * channels == values)
}

/// Absent if the table has no labels.
fn parse(bytes: &[u8], progress: &Progress, notes: &mut Vec<String>) -> Result<Option<Part>> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let longest = text.split(['\n', '\r']).take(20).max_by_key(|line| line.len()).unwrap_or_default();
    // With decimal commas, a row has as many commas as semicolons.
    let is_common = |delimiter: &char| longest.matches(*delimiter).count() >= LEAST_CELLS - 1;
    let delimiter = ['\t', ';'].into_iter().find(is_common).unwrap_or(',') as u8;
    let reader =
        || ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(text.as_bytes());
    let rows = || {
        let rows = reader().into_records().filter_ok(|row| !is_blank(row));
        rows.skip_while(|row| row.as_ref().is_ok_and(|row| filled(row) < LEAST_CELLS))
    };
    let first = rows().next().context("there is no table with a label and a column for each pixel")??;
    let is_heading = |cell: &str| LABEL_HEADINGS.contains(&fold(cell).as_str());
    let words = first.iter().filter(|cell| !cell.trim().is_empty() && number(cell).is_none()).count();
    let counts_up =
        |from: f32| first.iter().filter_map(number).zip(0..).all(|(cell, index)| cell == from + index as f32);
    // `Y` may head a column or name a class. Headings differ from each other, and pixels do not.
    let is_headed = first.iter().any(is_heading) && first.iter().filter(|cell| !cell.is_empty()).all_unique();
    let has_header = words > 1 || is_headed || counts_up(0.0) || counts_up(1.0);
    let body = || rows().skip(usize::from(has_header));
    let sample = body().next().context("there is a header but no rows")??;
    let is_used = |column: &usize| {
        [&first, &sample].iter().any(|row| row.get(*column).is_some_and(|cell| !cell.trim().is_empty()))
    };
    let mut columns = (0..first.len()).filter(is_used).collect_vec();
    let width = columns.last().map_or(0, |last| last + 1);
    if let Some(index) =
        columns.iter().position(|column| has_header && INDEX_HEADINGS.contains(&fold(&first[*column]).as_str()))
    {
        notes.push(format!("Column {} numbers the rows, and is not used.", columns.remove(index) + 1));
    }
    let mut headed = columns.iter().positions(|column| has_header && is_heading(&first[*column])).collect_vec();
    ensure!(headed.len() < 2, "several columns are headed as labels; keep one");
    if let Some(pixels) = numbered(&first, &columns).filter(|_| has_header && !headed.is_empty()) {
        let label = columns[headed[0]];
        let others = columns
            .iter()
            .filter(|column| **column != label && !pixels.contains(column))
            .map(|column| &first[*column])
            .collect_vec();
        notes.extend((!others.is_empty()).then(|| format!("Columns that are not used: {}.", some_of(&others))));
        columns = [vec![label], pixels].concat();
        headed = vec![0];
    }
    if headed.is_empty() && square(columns.len()).is_some() {
        return Ok(None);
    }
    let (side, channels) = square(columns.len() - 1).with_context(|| {
        format!("besides the label there are {} columns, which make no square image, grey or colour", columns.len() - 1)
    })?;
    let label = columns.remove(headed.first().copied().map_or_else(|| label_end(body(), &columns), Ok)?);

    // Where commas part the cells, a point is a decimal point. Any other mark is settled by the table's other cells.
    let is_open = |cell: &str| (delimiter == b';' || cell.contains(',')) && is_ambiguous(cell);
    let table_mark = LazyCell::new(|| {
        let mark_in = |row: StringRecord| columns.iter().find_map(|column| decimal_mark(row.get(*column)?.trim()));
        body().map_while(Result::ok).find_map(mark_in)
    });

    // Nearly every table holds only bytes. At the first other value, all become floats.
    let mut bytes = Vec::new();
    let mut floats = Vec::new();
    let mut labels = Vec::new();
    let mut reader = reader();
    let mut row = StringRecord::new();
    progress.start(text.len() as u64);
    while reader.read_record(&mut row)? {
        let [place, start] = [&row, &sample].map(|row| row.position().expect("a row that was read has a place"));
        progress.add(reader.position().byte() - place.byte())?;
        if place.record() < start.record() || is_blank(&row) {
            continue;
        }
        let line = || line_of(&row, &text);
        for column in &columns {
            let cell = row.get(*column).unwrap_or_default();
            if let (Ok(byte), true) = (cell.parse::<u8>(), floats.is_empty()) {
                bytes.push(byte);
                continue;
            }
            let cell = cell.trim();
            ensure!(!cell.is_empty(), "line {} has no value in column {}", line(), column + 1);
            let fault = |what: &str| format!("line {}, column {}: `{}` {what}", line(), column + 1, excerpt(cell));
            let mark = if is_open(cell) { *table_mark } else { Some('.') };
            let mark = mark.with_context(|| fault("could be a decimal or a thousand and more; save the numbers without thousands separators, and with a decimal point"))?;
            floats.extend(bytes.drain(..).map(f32::from));
            floats.push(decimals::number(cell, mark).with_context(|| fault("is not a number"))? as f32);
        }
        let class = row.get(label).map(str::trim).filter(|class| !class.is_empty());
        let class = class.with_context(|| format!("line {} has no label", line()))?;
        ensure!(
            row.iter().skip(width).all(|cell| cell.trim().is_empty()),
            "line {} has more cells than the first row",
            line()
        );
        ensure!(
            !class.contains(char::REPLACEMENT_CHARACTER),
            "line {}: the label is not UTF-8 text; save the file as CSV UTF-8",
            line()
        );
        labels.push(class_name(class));
        check_size(bytes.len() as f64 + 4.0 * floats.len() as f64, "the images take more than")?;
    }
    check_labels(&labels)?;
    check_pixels(&columns.iter().filter(|_| has_header).map(|column| first[*column].trim()).collect_vec(), side)?;
    // 0 and 1 alone may be shares, which only floats are taken for.
    if bytes.iter().all(|byte| *byte <= 1) {
        floats.extend(bytes.drain(..).map(f32::from));
    }
    let pixels = match floats.is_empty() {
        true => Pixels::Bytes(images(bytes, side, channels, notes)?),
        false => Pixels::Floats(images(floats, side, channels, notes)?),
    };
    Ok(Some(Part::new(pixels, labels)))
}

fn images<T: Copy + Into<f64>>(
    values: Vec<T>,
    side: usize,
    channels: usize,
    notes: &mut Vec<String>,
) -> Result<Array4<T>> {
    let count = values.len() / (side * side * channels);
    if channels == 3 && is_planar(&values, side) {
        notes.push("Each row is read as all red, then all green, then all blue.".to_owned());
        let planes = Array4::from_shape_vec((count, 3, side, side), values)?;
        return Ok(planes.permuted_axes([0, 2, 3, 1]).as_standard_layout().into_owned());
    }
    notes.extend(
        (channels == 3).then(|| "Each row is read as red, green and blue for one pixel after another.".to_owned()),
    );
    Ok(Array4::from_shape_vec((count, side, side, channels), values)?)
}

/// The columns headed by one word and a number, in the order of the numbers, if they make an image.
/// Tools that sort headings put `pixel10` before `pixel2`.
fn numbered(header: &StringRecord, columns: &[usize]) -> Option<Vec<usize>> {
    let parts = columns.iter().filter_map(|column| {
        let heading = header[*column].trim();
        let word = heading.trim_end_matches(|character: char| character.is_ascii_digit());
        Some((word, (heading[word.len()..].parse::<usize>().ok()?, *column)))
    });
    let family = parts.into_group_map().into_values().find(|family| 10 * family.len() > 7 * columns.len())?;
    let is_image = square(family.len()).is_some() && family.iter().map(|(number, _)| number).all_unique();
    is_image.then(|| family.into_iter().sorted().map(|(_, column)| column).collect())
}

/// A table of measurements may happen to have as many columns as a small square has pixels.
fn check_pixels(headings: &[&str], side: usize) -> Result<()> {
    let words =
        headings.iter().map(|heading| heading.to_lowercase().replace(|letter: char| !letter.is_alphabetic(), ""));
    let words = words.unique().collect_vec();
    let says_so = !words.is_empty() && words.iter().all(|word| word.contains("pix") || word.contains("px"));
    // A word for each colour, or a spreadsheet's letters for a long row.
    let is_uniform = words.len() <= 3 || (side >= 8 && words.iter().all(|word| word.len() <= 3));
    let columns = if headings.is_empty() { String::new() } else { format!(" ({})", some_of(headings)) };
    ensure!(
        says_so || (is_uniform && side >= 4),
        "its columns{columns} look like measurements, not like the pixels of {side}x{side} pictures; if they are pixels, head them pixel1, pixel2 and so on"
    );
    Ok(())
}

/// Typed labels have slips, and each would become a class.
pub fn check_labels(labels: &[String]) -> Result<()> {
    let counts = labels.iter().counts();
    let letters = |label: &str| label.to_lowercase().replace(|character: char| !character.is_alphanumeric(), "");
    if let Some(last) =
        labels.last().filter(|last| counts[last] == 1 && ["total", "sum", "mean", "average"].contains(&&*letters(last)))
    {
        bail!("the last row, `{last}`, looks like a summary of the others; remove it");
    }
    // `a` and `A`, or -1 and 1, are different classes.
    let words =
        counts.into_iter().filter(|(label, _)| label.chars().filter(|character| character.is_alphabetic()).count() > 1);
    for spellings in words.sorted().into_group_map_by(|(label, _)| letters(label)).into_values().sorted() {
        if let Some((rare, usual)) = spellings
            .iter()
            .minmax_by_key(|(_, count)| count)
            .into_option()
            .filter(|(rare, usual)| 4 * rare.1 <= usual.1)
        {
            bail!(
                "the label `{}` looks like a slip for `{}`; spell them alike, or further apart",
                excerpt(rare.0),
                excerpt(usual.0)
            );
        }
    }
    Ok(())
}

/// Without a heading, the label is at whichever end holds words, or whole numbers that run on from 0 or 1.
fn label_end(rows: impl Iterator<Item = csv::Result<StringRecord>>, columns: &[usize]) -> Result<usize> {
    let ends = [0, columns.len() - 1];
    let mut seen = [(); 2].map(|()| std::collections::HashSet::new());
    for row in rows {
        let row = row?;
        for (end, seen) in ends.iter().zip(&mut seen) {
            seen.insert(row.get(columns[*end]).unwrap_or_default().trim().to_owned());
        }
    }
    let looks_like_labels = |cells: &std::collections::HashSet<String>| {
        let numbers = cells.iter().filter_map(|cell| number(cell)).collect_vec();
        // A few classes may be missing, as J is from Sign Language MNIST.
        let is_dense =
            numbers.iter().all(|number| number.fract() == 0.0 && (0.0..=1.2 * cells.len() as f32).contains(number));
        cells.len() > 1 && cells.len() < 200 && (numbers.is_empty() || is_dense)
    };
    match seen.each_ref().map(looks_like_labels) {
        [true, false] => Ok(ends[0]),
        [false, true] => Ok(ends[1]),
        _ => bail!(
            "it is not clear whether the label is the first column or the last; add a header row that calls it `label`"
        ),
    }
}

/// Neighbouring rows of an image are alike. They lie `side` values apart in planes, and three times that in pixels.
fn is_planar<T: Copy + Into<f64>>(values: &[T], side: usize) -> bool {
    let sample = &values[..values.len().min(1 << 20)];
    let change =
        |lag: usize| sample.iter().zip(&sample[lag..]).map(|(a, b)| ((*a).into() - (*b).into()).abs()).sum::<f64>();
    change(side) < 0.9 * change(3 * side)
}
