// The gradient of the combine step. `cpu/combine_grad.rs` has the formulas.

const COLUMNS = 1u;
const ROWS = TABLE_THREADS;

@group(0) @binding(1) var<storage, read> moments: array<f32>;
@group(0) @binding(2) var<storage, read> sums: array<f32>;
@group(0) @binding(3) var<storage, read> parameters: array<f32>;
@group(0) @binding(4) var<storage, read> coefficients: array<f32>;
@group(0) @binding(5) var<storage, read_write> work: array<f32>;
@group(0) @binding(6) var<storage, read_write> slopes: array<f32>;
@group(0) @binding(7) var<storage, read_write> gradients: array<f32>;

// Leaves the terms of the scale's and the shift's gradients in the spare tables.
fn through_affine(transform: u32, cell: u32) {
    let tables = transform_table(transform);
    let gain_grad = fetch(GAIN, cell);
    let offset_grad = fetch(OFFSET, cell);
    let reciprocal = fetch(tables + TRANSFORM_RECIPROCAL, cell);
    let along = gain_grad * fetch(tables + TRANSFORM_GAIN, cell) + offset_grad * fetch(tables + TRANSFORM_DEVIATION, cell);
    let correction = correction_at(transform, cell);
    let factor = affine_at(transform, 0u, cell) * reciprocal * correction.x;
    put(SPARE, cell, correction.x * reciprocal * along + correction.y * offset_grad);
    put(SPARE + 1u, cell, offset_grad);
    put(GAIN, cell, factor * gain_grad);
    put(OFFSET, cell, factor * offset_grad);
    put(DEVIATION_GRAD, cell, factor * offset_grad);
    put(SPREAD_GRAD, cell, factor * along * reciprocal * reciprocal * -0.5);
}

// The gradients of each channel's scale and shift. The first channel of a span then gathers the span's.
fn sum_affine(transform: u32, local: u32) {
    let team = team_for(whole_batch());
    for (var base = 0u; base < args.shape.channels; base += TABLE_THREADS / team) {
        let block = block_of(whole_batch(), base, team, local);
        let totals = vec2f(average(SPARE, block, team, 0.0), average(SPARE + 1u, block, team, 0.0)) * f32(args.samples);
        storageBarrier();
        if leads(block) {
            put(SPARE, block.origin, totals.x);
            put(SPARE + 1u, block.origin, totals.y);
        }
    }
    storageBarrier();
    let span = args.transforms[transform].affine_span;
    for (var slot = local; slot < args.shape.channels / span; slot += TABLE_THREADS) {
        var totals = vec2f();
        for (var channel = slot * span; channel < (slot + 1u) * span; channel++) {
            totals += vec2f(fetch(SPARE, channel), fetch(SPARE + 1u, channel));
        }
        gradients[2u * transform * args.shape.pitch + slot] = totals.x;
        gradients[(2u * transform + 1u) * args.shape.pitch + slot] = totals.y;
    }
}

// A softmax's gradient is w (h - Σ w h). Each of the first threads keeps one pool's h, for the mean and the variance.
fn through_switch(transform: u32, local: u32) {
    let pools = args.transforms[transform].pool_count;
    var own = vec2f();
    var overall = vec2f();
    for (var pool = 0u; pool < pools; pool++) {
        let table = pool_table(transform, pool);
        var part = vec2f();
        for (var cell = local; cell < cells(); cell += TABLE_THREADS) {
            if !is_padding(cell) {
                part += vec2f(fetch(DEVIATION_GRAD, cell) * fetch(table, cell), fetch(SPREAD_GRAD, cell) * fetch(table + 1u, cell));
            }
        }
        let pull = column_sum(vec4f(part, 0.0, 0.0), local).xy;
        own = select(own, pull, pool == local);
        overall += pool_weights[pool] * pull;
    }
    for (var moment = 0u; moment < 2u && local < pools; moment++) {
        let place = args.transforms[transform].pools[local].places[moment];
        if place != NO_PLACE && args.transforms[transform].logits[moment] > 0u {
            gradients[logits_of(moment) + place] = pool_weights[local][moment] * (own[moment] - overall[moment]);
        }
    }
}

fn through_block(transform: u32, pool: u32, block: Block, team: u32, in_mean: f32, in_variance: f32) {
    let spread = in_variance * average(SPREAD_GRAD, block, team, 0.0);
    var centring = 0.0;
    if args.transforms[transform].centred != 0u {
        centring = in_mean * average(DEVIATION_GRAD, block, team, 0.0);
    }
    for (var member = 0u; member < block.count; member++) {
        let cell = block.first + member * block.step;
        let gain = fetch(transform_table(transform) + TRANSFORM_GAIN, cell);
        put(OFFSET, cell, fetch(OFFSET, cell) + 2.0 * spread * fetch(pool_table(transform, pool), cell) - centring);
        put(GAIN, cell, fetch(GAIN, cell) + 2.0 * spread * gain * variance_at(cell));
        put(VARIANCE_GRAD, cell, fetch(VARIANCE_GRAD, cell) + spread * gain * gain);
    }
}

fn through_pool(transform: u32, index: u32, local: u32) {
    let pool = args.transforms[transform].pools[index];
    if pool.source == FROM_ESTIMATES {
        return;
    }
    let in_mean = pool_weights[index].x;
    let in_variance = pool_weights[index].y;
    let team = team_for(pool);
    for (var base = 0u; base < block_count(pool); base += TABLE_THREADS / team) {
        let block = block_of(pool, base, team, local);
        let used = f32(uses(pool, block.origin));
        through_block(transform, index, block, team, used * in_mean, used * in_variance);
    }
}

@compute @workgroup_size(TABLE_THREADS)
fn main(@builtin(local_invocation_index) local: u32) {
    for (var cell = local; cell < cells(); cell += TABLE_THREADS) {
        put(OFFSET, cell, sums[in_rows(cell, SUM_ROWS, 0u)]);
        put(GAIN, cell, sums[in_rows(cell, SUM_ROWS, 1u)]);
        put(VARIANCE_GRAD, cell, 0.0);
    }
    for (var left = args.transform_count; left > 0u; left--) {
        let transform = left - 1u;
        for (var cell = local; cell < cells(); cell += TABLE_THREADS) {
            through_affine(transform, cell);
        }
        storageBarrier();
        sum_affine(transform, local);
        weigh_pools(transform, local);
        if any(args.transforms[transform].logits != vec2u()) {
            through_switch(transform, local);
        }
        for (var pool = 0u; pool < max(args.transforms[transform].pool_count, 1u); pool++) {
            if pool < args.transforms[transform].pool_count {
                through_pool(transform, pool, local);
            }
            storageBarrier();
        }
    }
    let share = 1.0 / f32(pixels_of(args.shape));
    for (var cell = local; cell < cells(); cell += TABLE_THREADS) {
        let gain = coefficients[in_rows(cell, COEFFICIENT_ROWS, 1u)];
        let level = (fetch(OFFSET, cell) - gain * sums[in_rows(cell, SUM_ROWS, 0u)]) * share;
        slopes[in_rows(cell, SLOPE_ROWS, 0u)] = mean_at(cell);
        slopes[in_rows(cell, SLOPE_ROWS, 1u)] = gain;
        slopes[in_rows(cell, SLOPE_ROWS, 2u)] = select(2.0 * share * fetch(VARIANCE_GRAD, cell), 0.0, is_padding(cell));
        slopes[in_rows(cell, SLOPE_ROWS, 3u)] = select(level, 0.0, is_padding(cell));
    }
}
