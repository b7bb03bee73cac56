//! Tables that list pictures with their labels, as Kaggle's sets and Tiny ImageNet's validation split have.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use csv::{ReaderBuilder, Trim};
use itertools::Itertools;

use super::{
    Role,
    pictures::is_picture,
    role_of, some_of,
    table::{INDEX_HEADINGS, LABEL_HEADINGS, check_labels, class_name, is_table},
};
use crate::{
    data::{Files, file_name},
    spelling::{excerpt, fold},
};

const FURTHER_HEADINGS: [&str; 11] = [
    "classname",
    "labelname",
    "finelabel",
    "classid",
    "labelid",
    "categoryid",
    "dx",
    "diagnosis",
    "species",
    "breed",
    "tag",
];
const SPLIT_HEADINGS: [&str; 5] = ["split", "set", "subset", "dataset", "usage"];
/// A table that is wider holds pixels.
const MOST_COLUMNS: usize = 512;

/// The column that is headed as the label, with the plainest heading if several are.
pub fn label_column(headings: &[impl AsRef<str>]) -> Option<usize> {
    let mut known = LABEL_HEADINGS.iter().chain(&FURTHER_HEADINGS);
    known.find_map(|word| headings.iter().position(|heading| fold(heading.as_ref()) == *word))
}

pub struct Listed {
    pub picture: usize,
    pub role: Option<Role>,
    pub label: String,
}

/// A table whose rows are about the pictures.
pub struct List {
    pub place: usize,
    /// Whether a heading says which column is the label.
    pub is_headed: bool,
    pub pictures: Vec<usize>,
    /// A fault counts only if the labels are needed.
    pub labels: Result<Vec<Listed>>,
}

fn is_list(name: &str) -> bool {
    let is_text = name.ends_with(".txt")
        && (role_of(name).is_some() || ["label", "annotation"].iter().any(|word| name.contains(word)));
    // A sample submission has made-up labels.
    (is_table(name) || is_text) && !name.contains("submission")
}

pub fn lists(files: &mut Files, pictures: &[usize]) -> Result<Vec<List>> {
    let places = files.named(is_list);
    let paths =
        pictures.iter().filter(|_| !places.is_empty()).map(|place| (*place, plain(&files.entries[*place].path)));
    let by_stem = paths.into_group_map_by(|(_, path)| stem(path).to_owned());
    let mut lists = Vec::new();
    for place in places {
        let rows = files.parse(place, |bytes| rows_of(&bytes))?;
        files.used[place] = false;
        let table = Table { path: &files.entries[place].path, rows, by_stem: &by_stem };
        lists.extend(table.list(place, pictures.len()));
    }
    Ok(lists)
}

fn rows_of(bytes: &[u8]) -> Result<Vec<Vec<String>>> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let start = text.split(['\n', '\r']).filter(|line| !line.is_empty()).take(20).collect_vec();
    let is_common = |delimiter: &char| 2 * start.iter().filter(|line| line.contains(*delimiter)).count() > start.len();
    let delimiter = ['\t', ';', ','].into_iter().find(is_common).unwrap_or(' ');
    if start.iter().any(|line| line.matches(delimiter).count() > MOST_COLUMNS) {
        return Ok(Vec::new());
    }
    let mut builder = ReaderBuilder::new();
    let reader = builder
        .delimiter(delimiter as u8)
        .has_headers(false)
        .flexible(true)
        .trim(Trim::All)
        .from_reader(text.as_bytes());
    Ok(reader.into_records().map_ok(|row| row.iter().map(str::to_owned).collect()).try_collect()?)
}

/// A picture's path in lower case, without its extension.
fn plain(path: &str) -> String {
    let path = path.to_lowercase().replace('\\', "/");
    path.rsplit_once('.').filter(|_| is_picture(&path)).map_or(&*path, |(rest, _)| rest).to_owned()
}

/// A spreadsheet drops the zeros before a number.
fn stem(path: &str) -> &str {
    file_name(path).trim_start_matches('0')
}

struct Table<'a> {
    path: &'a str,
    rows: Vec<Vec<String>>,
    by_stem: &'a HashMap<String, Vec<(usize, String)>>,
}

fn cell(row: &[String], column: usize) -> &str {
    row.get(column).map_or("", String::as_str)
}

impl Table<'_> {
    /// The pictures that a cell could mean: those whose paths end most like it, then those in the table's own split.
    fn pictures(&self, cell: &str, role: Option<Role>) -> Vec<usize> {
        let wanted = plain(cell);
        let fit = |(_, path): &&(usize, String)| {
            let alike =
                path.rsplit('/').zip(wanted.rsplit('/')).skip(1).take_while(|(own, other)| own == other).count();
            (alike, role.is_some() && folder_role(path) == role)
        };
        let named = self.by_stem.get(stem(&wanted)).filter(|_| !cell.is_empty()).into_iter().flatten();
        named.max_set_by_key(fit).into_iter().map(|(place, _)| *place).collect()
    }

    fn list(&self, place: usize, all_pictures: usize) -> Option<List> {
        let width = self.rows.iter().map(Vec::len).max()?;
        let named_in = |column: usize| {
            let cells = self.rows.iter().map(|row| cell(row, column)).unique();
            let named =
                cells.filter(|cell| !cell.is_empty() && self.by_stem.contains_key(stem(&plain(cell)))).collect_vec();
            // Row numbers can match numbered pictures by chance.
            (named.len(), named.iter().any(|cell| cell.parse::<u64>().is_err()), column)
        };
        let (count, _, names) = (0..width).map(named_in).max()?;
        if 2 * count <= self.rows.len().min(all_pictures) {
            return None;
        }
        let role = self.path.rsplit('/').take(2).find_map(role_of);
        let first = self.rows.iter().position(|row| {
            self.by_stem.contains_key(stem(&plain(cell(row, names)))) && !cell(row, names).is_empty()
        })?;
        let above = &self.rows[..first];
        let header = above
            .iter()
            .find(|row| row.len() > 1 && label_column(row).is_some())
            .or(above.first())
            .map_or(&[][..], Vec::as_slice);
        let splits = header.iter().position(|heading| SPLIT_HEADINGS.contains(&&*fold(heading)));
        let role_in = |row: &[String]| splits.and_then(|column| role_of(cell(row, column))).or(role);
        let rows = self.rows[first..].iter().map(|row| Row {
            cells: row,
            role: role_in(row),
            pictures: self.pictures(cell(row, names), role_in(row)),
        });
        let rows = rows.filter(|row| !row.pictures.is_empty()).collect_vec();
        let others = (0..width).filter(|column| *column != names && Some(*column) != splits).collect_vec();
        let headed = label_column(header).filter(|column| *column != names);
        let labels = labels_of(&rows, header, headed, &others).and_then(|labels| listed(&rows, names, labels));
        Some(List {
            place,
            is_headed: headed.is_some(),
            pictures: rows.iter().flat_map(|row| &row.pictures).copied().collect(),
            labels: labels.with_context(|| format!("{} lists the pictures", self.path)),
        })
    }
}

/// What the folders that a picture is in say that it is for.
pub fn folder_role(path: &str) -> Option<Role> {
    path.rsplit('/').skip(1).find_map(role_of)
}

struct Row<'a> {
    cells: &'a [String],
    role: Option<Role>,
    pictures: Vec<usize>,
}

/// Each row's label. Empty where the table has nothing but names, as a list of test pictures has.
fn labels_of(rows: &[Row<'_>], header: &[String], headed: Option<usize>, others: &[usize]) -> Result<Vec<String>> {
    let cells = |column: usize| rows.iter().map(move |row| cell(row.cells, column));
    let is_index =
        |column: &usize| header.get(*column).is_some_and(|heading| INDEX_HEADINGS.contains(&&*fold(heading)));
    let others = others
        .iter()
        .copied()
        .filter(|column| !is_index(column) && cells(*column).any(|cell| !cell.is_empty()))
        .collect_vec();
    let hot = |row: &Row<'_>| {
        let column = others.iter().filter(|column| class_name(cell(row.cells, **column)) != "0").exactly_one().ok()?;
        header.get(*column).filter(|_| class_name(cell(row.cells, *column)) == "1").cloned()
    };
    let words = others
        .iter()
        .copied()
        .filter(|column| header.is_empty() && cells(*column).all(|cell| cell.parse::<f64>().is_err()));
    let column = match (headed, &others[..]) {
        (Some(column), _) => column,
        (_, []) => return Ok(Vec::new()),
        (_, [only]) => *only,
        _ => match (rows.iter().map(hot).collect(), words.exactly_one()) {
            (Some(one_hot), _) => return Ok(one_hot),
            (_, Ok(column)) => column,
            _ => bail!("it is not clear which of its columns is the label; head one `label`"),
        },
    };
    Ok(cells(column).map(class_name).collect())
}

fn listed(rows: &[Row<'_>], names: usize, labels: Vec<String>) -> Result<Vec<Listed>> {
    let mut listed = Vec::new();
    let mut seen = HashMap::new();
    check_labels(&labels)?;
    for (row, label) in rows.iter().zip(labels).filter(|(_, label)| !label.is_empty()) {
        let name = excerpt(cell(row.cells, names));
        let [picture] = row.pictures[..] else {
            bail!("`{name}` could be any of {} pictures; give its folder too", row.pictures.len())
        };
        ensure!(
            !label.contains(char::REPLACEMENT_CHARACTER),
            "the label of `{name}` is not UTF-8 text; save the file as CSV UTF-8"
        );
        match seen.insert(picture, label.clone()) {
            None => listed.push(Listed { picture, role: row.role, label }),
            Some(other) => ensure!(
                other == label,
                "`{name}` has several labels ({}); give each picture one",
                some_of(&[other, label])
            ),
        }
    }
    Ok(listed)
}
