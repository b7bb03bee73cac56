// What both combine steps share. Each is one workgroup, since a pool may span the whole table.
// The including shader declares `parameters`, and a `work` that can be written.

fn put(table: u32, cell: u32, value: f32) {
    work[table * cells() + cell] = value;
}

// A transform's scale (row 0) or shift (row 1) for a cell.
fn affine_at(transform: u32, row: u32, cell: u32) -> f32 {
    return parameters[(2u * transform + row) * args.shape.pitch + cell % args.shape.pitch / args.transforms[transform].affine_span];
}

fn logits_of(moment: u32) -> u32 {
    return AFFINE_ROWS * args.shape.pitch + moment * VARIANCE_LOGITS;
}

// Each pool's weight in the mean (x) and in the variance (y), for the transform at hand.
var<workgroup> pool_weights: array<vec2f, MOST_POOLS>;

fn weight_of(transform: u32, pool: u32, moment: u32) -> f32 {
    let place = args.transforms[transform].pools[pool].places[moment];
    let count = args.transforms[transform].logits[moment];
    if place == NO_PLACE || count == 0u {
        return f32(place != NO_PLACE);
    }
    let first = logits_of(moment);
    var highest = parameters[first];
    for (var index = 1u; index < count; index++) {
        highest = max(highest, parameters[first + index]);
    }
    var total = 0.0;
    for (var index = 0u; index < count; index++) {
        total += exp(parameters[first + index] - highest);
    }
    return exp(parameters[first + place] - highest) / total;
}

// Every thread must call it.
fn weigh_pools(transform: u32, local: u32) {
    workgroupBarrier();
    if local < args.transforms[transform].pool_count {
        pool_weights[local] = vec2f(weight_of(transform, local, 0u), weight_of(transform, local, 1u));
    }
    workgroupBarrier();
}

// Batch Renormalization's r and d, from the batch's pool and that of the estimates. Without it they are 1 and 0.
fn correction_at(transform: u32, cell: u32) -> vec2f {
    if args.transforms[transform].renormalized == 0u {
        return vec2f(1.0, 0.0);
    }
    let batch = pool_table(transform, 0u);
    let estimated = pool_table(transform, 1u);
    let gaps = vec2f(sqrt(fetch(batch + 1u, cell) + args.eps), fetch(estimated, cell) - fetch(batch, cell));
    let corrections = gaps * inverseSqrt(fetch(estimated + 1u, cell) + args.eps);
    return clamp(corrections, vec2f(1.0 / RENORM_MOST_R, -RENORM_MOST_D), vec2f(RENORM_MOST_R, RENORM_MOST_D));
}

fn uses(pool: Pool, cell: u32) -> bool {
    let channel = cell % args.shape.pitch;
    return channel >= pool.first_channel && channel < pool.end_channel;
}
