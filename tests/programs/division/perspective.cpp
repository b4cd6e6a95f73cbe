// Three coordinates are divided by the same depth.
#include <cstdio>
#include <vector>

struct Point {
    double x, y, z, depth;
};

__attribute__((noinline)) void project(const std::vector<Point> &points, std::vector<Point> &projected, double zoom) {
    for (std::size_t i = 0; i < points.size(); i++) { // CAUSE
        const Point &point = points[i];
#ifdef MENDED
        const double scale = point.depth * (1 / zoom);
        projected[i] = {point.x * scale, point.y * scale, point.z * scale, point.depth};
#else
        const double depth = zoom / point.depth;
        projected[i] = {point.x / depth, point.y / depth, point.z / depth, point.depth};
#endif
    }
}

int main() {
    std::vector<Point> points(400, Point{1, 2, 3, 7});
    std::vector<Point> projected(points.size());
    for (int round = 0; round < 300000; round++)
        project(points, projected, 3.0 + round);
    std::printf("%g\n", projected[5].y);
}
