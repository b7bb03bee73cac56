// A normalizer's description, and the (sample, channel) tables that it works on.
// The including shader declares `moments` and `work`. A cell is `sample * pitch + channel`.

struct Pool { source: u32, size: u32, first_channel: u32, end_channel: u32, places: vec4u }
struct Transform {
    pools: array<Pool, MOST_POOLS>, logits: vec2u, pool_count: u32, centred: u32, renormalized: u32, affine_span: u32,
}
struct Args { shape: Shape, transforms: array<Transform, 2>, transform_count: u32, samples: u32, tracking: u32, eps: f32, stat_momentum: f32 }

@group(0) @binding(0) var<uniform> args: Args;

fn cells() -> u32 {
    return args.samples * args.shape.pitch;
}

fn is_padding(cell: u32) -> bool {
    return cell % args.shape.pitch >= args.shape.channels;
}

// The cell's place in row `row` of a buffer that has `rows` rows for each sample.
fn in_rows(cell: u32, rows: u32, row: u32) -> u32 {
    return cell + (cell / args.shape.pitch * (rows - 1u) + row) * args.shape.pitch;
}

fn mean_at(cell: u32) -> f32 {
    return moments[in_rows(cell, MOMENT_ROWS, 0u)];
}

fn variance_at(cell: u32) -> f32 {
    return moments[in_rows(cell, MOMENT_ROWS, 1u)];
}

fn fetch(table: u32, cell: u32) -> f32 {
    return work[table * cells() + cell];
}

fn transform_table(transform: u32) -> u32 {
    return FIRST_TRANSFORM + transform * (TRANSFORM_POOLS + 2u * args.transforms[0].pool_count);
}

// A pool's table of D. That of V follows it.
fn pool_table(transform: u32, pool: u32) -> u32 {
    return transform_table(transform) + TRANSFORM_POOLS + 2u * pool;
}
