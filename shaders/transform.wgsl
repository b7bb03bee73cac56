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

// The pools' weights in the mean (moment 0) or in the variance (moment 1).
fn mix_of(transform: u32, moment: u32) -> vec3f {
    if args.transforms[transform].switched == 0u {
        return vec3f(1.0);
    }
    let first = logits_of(moment);
    let present = vec3u(0u, 1u, 2u) < vec3u(args.transforms[transform].pool_count);
    let logits = select(vec3f(parameters[first]), vec3f(parameters[first], parameters[first + 1u], parameters[first + 2u]), present);
    let powers = select(vec3f(), exp(logits - max(logits.x, max(logits.y, logits.z))), present);
    return powers / (powers.x + powers.y + powers.z);
}

fn uses(pool: Pool, cell: u32) -> bool {
    let channel = cell % args.shape.pitch;
    return channel >= pool.first_channel && channel < pool.end_channel;
}
