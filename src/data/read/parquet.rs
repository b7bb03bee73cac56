//! Parquet as Hugging Face stores image sets: a column of picture files and one of labels, in shards named by their split.

use anyhow::{Context, Result, anyhow, bail, ensure};
use itertools::Itertools;
use parquet::{
    basic::{Compression, Type as Physical},
    file::reader::{FileReader, SerializedFileReader},
    record::Field,
    schema::types::{Type, TypePtr},
};

use super::{Found, Role, by_role, labels::label_column, role_of, some_of, stack::Stack, test_or_validation};
use crate::{data::Files, experiment::Split};

fn is_parquet(name: &str) -> bool {
    name.ends_with(".parquet")
}

pub fn is_in(files: &Files) -> bool {
    !files.named(is_parquet).is_empty()
}

pub fn read(files: &mut Files, image_size: Option<usize>) -> Result<Found> {
    let places = files.named(is_parquet);
    let role = |place: usize| files.entries[place].path.rsplit('/').take(2).find_map(role_of);
    let roles = places.iter().map(|place| role(*place)).collect_vec();
    let [train, test, validation] = match roles.iter().all_equal() {
        true => [places, Vec::new(), Vec::new()],
        false => by_role(roles.into_iter().zip(places).filter_map(|(role, place)| Some((role?, place)))),
    };
    let folders = train
        .iter()
        .map(|place| files.entries[*place].path.rsplit_once('/').unwrap_or_default().0)
        .unique()
        .collect_vec();
    ensure!(folders.len() < 2, "it holds several sets, in {}; give the folder of one", some_of(&folders));

    let mut stack = Stack::new(image_size, 0)?;
    let mut notes = Vec::new();
    let mut names = Vec::new();
    let mut add = |role: Role, places: &[usize], notes: &mut Vec<String>| {
        let split = if role == Role::Train { Split::Train } else { Split::Test };
        let mut labelled = 0;
        for place in places {
            let path = files.entries[*place].path.clone();
            let shard = files.parse(*place, |bytes| add_shard(bytes, split, &mut stack))?;
            notes.extend(
                (shard.unlabelled > 0)
                    .then(|| format!("{} pictures of {path} have no label, so they are not used.", shard.unlabelled)),
            );
            labelled += shard.labelled;
            if names.is_empty() {
                names = shard.class_names;
            }
        }
        anyhow::Ok((labelled > 0).then_some(()))
    };
    add(Role::Train, &train, &mut notes)?.context("none of its training pictures has a label")?;
    test_or_validation(add(Role::Test, &test, &mut notes)?, &mut notes, |notes| {
        add(Role::Validation, &validation, notes)
    })?;
    Ok(Found { names, ..stack.finish(notes)? })
}

#[derive(Default)]
struct Shard {
    labelled: usize,
    unlabelled: usize,
    class_names: Vec<String>,
}

/// A file's bytes, alone or in a struct beside its path.
fn holds_pictures(column: &Type) -> bool {
    match column {
        Type::GroupType { fields, .. } => fields.iter().any(|field| field.name() == "bytes"),
        Type::PrimitiveType { physical_type, basic_info, .. } => {
            *physical_type == Physical::BYTE_ARRAY && basic_info.converted_type() == parquet::basic::ConvertedType::NONE
        }
    }
}

fn add_shard(bytes: Vec<u8>, split: Split, stack: &mut Stack) -> Result<Shard> {
    ensure!(!bytes.starts_with(b"version h"), "this is a Git LFS pointer, not the data; fetch it with `git lfs pull`");
    let reader =
        SerializedFileReader::new(bytes::Bytes::from(bytes)).context("it is damaged, or not a Parquet file")?;
    let about = reader.metadata().file_metadata();
    for chunk in reader.metadata().row_groups().iter().flat_map(|group| group.columns()) {
        ensure!(
            matches!(chunk.compression(), Compression::UNCOMPRESSED | Compression::SNAPPY | Compression::GZIP(_)),
            "its compression is not read; save it again with `compression=\"snappy\"`"
        );
    }
    let columns = about.schema().get_fields();
    let headings = columns.iter().map(|column| column.name()).collect_vec();
    let pictures = columns.iter().filter(|column| holds_pictures(column)).exactly_one();
    let pictures =
        pictures.map_err(|_| anyhow!("it needs one column of picture files, but has {}", some_of(&headings)))?;
    let Some(labels) = label_column(&headings).map(|place| &columns[place]) else {
        ensure!(split == Split::Test, "none of its columns ({}) is the label; name one `label`", some_of(&headings));
        return Ok(Shard { unlabelled: about.num_rows() as usize, ..Shard::default() });
    };
    let features = about.key_value_metadata().into_iter().flatten().find(|pair| pair.key == "huggingface");
    let features: Option<serde_json::Value> = features.and_then(|pair| serde_json::from_str(pair.value.as_ref()?).ok());
    let names =
        features.and_then(|all| serde_json::from_value(all["info"]["features"][labels.name()]["names"].clone()).ok());

    let mut shard = Shard { class_names: names.unwrap_or_default(), ..Shard::default() };
    let wanted: Vec<TypePtr> = vec![pictures.clone(), labels.clone()];
    let wanted = Type::group_type_builder(about.schema().name()).with_fields(wanted).build()?;
    for (number, row) in (1..).zip(reader.get_row_iter(Some(wanted))?) {
        let ((_, picture), (_, label)) =
            row?.into_columns().into_iter().collect_tuple().context("a row is incomplete")?;
        let label = match label {
            // Hugging Face hides a test split's labels behind -1.
            Field::Null | Field::Int(-1) | Field::Long(-1) if split == Split::Test || !shard.class_names.is_empty() => {
                shard.unlabelled += 1;
                continue;
            }
            Field::Str(label) => label,
            Field::Null | Field::Group(_) | Field::ListInternal(_) | Field::MapInternal(_) => {
                bail!("row {number} does not have exactly one label")
            }
            number => super::table::class_name(&number.to_string()),
        };
        let file = match picture {
            Field::Group(parts) => {
                parts.into_columns().into_iter().find(|(name, _)| name == "bytes").map(|(_, bytes)| bytes)
            }
            other => Some(other),
        };
        let Some(Field::Bytes(file)) = file else {
            bail!("row {number} names its picture but does not hold it; give the folder of pictures")
        };
        stack.add(split, label, format!("row {number}"), file.data().to_vec())?;
        shard.labelled += 1;
    }
    Ok(shard)
}
