upstream: 3000
namespace: café
