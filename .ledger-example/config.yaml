format: 1
prefix: shop
