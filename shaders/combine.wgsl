// Turns the table of means and variances into each plane's coefficients. `cpu/combine.rs` has the formulas.

@group(0) @binding(1) var<storage, read> moments: array<f32>;
@group(0) @binding(2) var<storage, read> parameters: array<f32>;
@group(0) @binding(3) var<storage, read_write> estimates: array<f32>;
@group(0) @binding(4) var<storage, read_write> work: array<f32>;
@group(0) @binding(5) var<storage, read_write> coefficients: array<f32>;

fn track(block: Block, team: u32) {
    let channel = block.origin;
    let old = vec2f(estimates[channel], estimates[args.shape.pitch + channel]);
    let mean = average(OFFSET, block, team, fetch(OFFSET, channel));
    let centre = select(mean, old.x, args.tracking == TRACK_ABOUT_ESTIMATE);
    var spread = 0.0;
    for (var member = 0u; member < block.count; member++) {
        let cell = block.first + member * block.step;
        let deviation = mean_at(cell) - centre;
        spread += deviation * deviation + variance_at(cell);
    }
    let count = f32(args.samples) * f32(pixels_of(args.shape));
    let correction = select(1.0, count / max(count - 1.0, 1.0), args.tracking == TRACK_UNBIASED);
    let variance = team_sum(spread, team, block.local) * correction / f32(args.samples);
    let tracked = vec2f(mean, variance) * args.stat_momentum + old * (1.0 - args.stat_momentum);
    storageBarrier();
    if leads(block) {
        estimates[channel] = tracked.x;
        estimates[args.shape.pitch + channel] = tracked.y;
    }
}

// Fills a block's cells in the pool's tables of D and V.
fn measure_block(block: Block, team: u32, table: u32, centred: bool) {
    var mean = 0.0;
    if centred {
        mean = average(OFFSET, block, team, fetch(OFFSET, block.origin));
    }
    var spread = 0.0;
    for (var member = 0u; member < block.count; member++) {
        let cell = block.first + member * block.step;
        let deviation = fetch(OFFSET, cell) - mean;
        let gain = fetch(GAIN, cell);
        put(table, cell, deviation);
        spread += deviation * deviation + gain * gain * variance_at(cell);
    }
    let variance = team_sum(spread, team, block.local) / f32(block.size);
    for (var member = 0u; member < block.count; member++) {
        put(table + 1u, block.first + member * block.step, variance);
    }
}

fn measure_pool(transform: u32, index: u32, local: u32) {
    let pool = args.transforms[transform].pools[index];
    let table = pool_table(transform, index);
    if pool.source == FROM_ESTIMATES {
        for (var cell = local; cell < cells(); cell += TABLE_THREADS) {
            let channel = cell % args.shape.pitch;
            let mean = estimates[channel];
            let centred = args.transforms[transform].centred != 0u;
            put(table, cell, fetch(OFFSET, cell) - select(0.0, mean, centred));
            put(table + 1u, cell, estimates[args.shape.pitch + channel] + select(mean * mean, 0.0, centred));
        }
    } else {
        let team = team_for(pool);
        for (var base = 0u; base < block_count(pool); base += TABLE_THREADS / team) {
            measure_block(block_of(pool, base, team, local), team, table, args.transforms[transform].centred != 0u);
        }
    }
}

fn mix_pools(transform: u32, cell: u32) {
    var deviation = fetch(OFFSET, cell);
    var reciprocal = 1.0;
    if args.transforms[transform].pool_count > 0u {
        var mixed = 0.0;
        var variance = args.eps;
        for (var pool = 0u; pool < args.transforms[transform].pool_count; pool++) {
            if uses(args.transforms[transform].pools[pool], cell) {
                mixed += pool_weights[pool].x * fetch(pool_table(transform, pool), cell);
                variance += pool_weights[pool].y * fetch(pool_table(transform, pool) + 1u, cell);
            }
        }
        deviation = select(deviation, mixed, args.transforms[transform].centred != 0u);
        reciprocal = inverseSqrt(variance);
    }
    let gain = fetch(GAIN, cell);
    let correction = affine_at(transform, 0u, cell) * correction_at(transform, cell);
    let factor = correction.x * reciprocal;
    put(transform_table(transform) + TRANSFORM_GAIN, cell, gain);
    put(transform_table(transform) + TRANSFORM_RECIPROCAL, cell, reciprocal);
    put(transform_table(transform) + TRANSFORM_DEVIATION, cell, deviation);
    put(GAIN, cell, factor * gain);
    put(OFFSET, cell, factor * deviation + (correction.y + affine_at(transform, 1u, cell)));
}

@compute @workgroup_size(TABLE_THREADS)
fn main(@builtin(local_invocation_index) local: u32) {
    for (var cell = local; cell < cells(); cell += TABLE_THREADS) {
        put(GAIN, cell, 1.0);
        put(OFFSET, cell, mean_at(cell));
    }
    storageBarrier();
    // Renormalization compares with the estimates from before this step.
    if args.transforms[0].renormalized != 0u {
        measure_pool(0u, 1u, local);
        storageBarrier();
    }
    if args.tracking != TRACK_OFF {
        let team = team_for(whole_batch());
        for (var base = 0u; base < args.shape.channels; base += TABLE_THREADS / team) {
            track(block_of(whole_batch(), base, team, local), team);
        }
    }
    for (var transform = 0u; transform < args.transform_count; transform++) {
        storageBarrier();
        for (var pool = 0u; pool < args.transforms[transform].pool_count - args.transforms[transform].renormalized; pool++) {
            measure_pool(transform, pool, local);
        }
        storageBarrier();
        weigh_pools(transform, local);
        for (var cell = local; cell < cells(); cell += TABLE_THREADS) {
            mix_pools(transform, cell);
        }
    }
    for (var cell = local; cell < cells(); cell += TABLE_THREADS) {
        coefficients[in_rows(cell, COEFFICIENT_ROWS, 0u)] = mean_at(cell);
        coefficients[in_rows(cell, COEFFICIENT_ROWS, 1u)] = select(fetch(GAIN, cell), 0.0, is_padding(cell));
        coefficients[in_rows(cell, COEFFICIENT_ROWS, 2u)] = select(fetch(OFFSET, cell), 0.0, is_padding(cell));
    }
}
