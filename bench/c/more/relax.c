// bench: inout:i32[8]{0,1000} inout:i32[8] in:i32[8]{0,500} val:i32{0,500} val:i32{0,99}
// Relaxes eight edges of a dense graph.
void kernel(int *distance, int *parent, const int *edge, int base, int from) {
  for (int i = 0; i < 8; i++)
    if (base + edge[i] < distance[i]) distance[i] = base + edge[i], parent[i] = from;
}
